#include "inspect/triage/scanner.h"

#include <algorithm>

#include "inspect/triage/circumstances.h"

namespace cuwhy::triage {
namespace {

// Room for the deep tracebacks of several ranks, interleaved.
constexpr size_t kLookBack = 128 << 10;
constexpr size_t kLookAhead = 32 << 10;
constexpr size_t kKeptAfter = 4 << 10;
constexpr size_t kStep = 512 << 10;
constexpr size_t kLineReach = 400;

constexpr u64 kSightingsKept = 8;
constexpr u64 kRepeatsRead = 4096;  // For their ranks.
constexpr size_t kMostBytesKept = 16 << 20;

bool is_source_code(std::string_view lead, std::string_view after) {
  static const Pattern code_before(tables().messages_file.text("code_before"));
  static const Pattern code_after(tables().messages_file.text("code_after"));
  return code_before.is_in(lead) || code_after.starts(after);
}

bool is_survived(std::string_view lead, std::string_view after) {
  static const Pattern warned(tables().messages_file.text("warned"));
  static const Pattern retried(tables().messages_file.text("retried"));
  // In a flattened log, a warning before the traceback is on the same line.
  if (const size_t frame = lead.rfind("\", line "); frame != lead.npos) lead.remove_prefix(frame);
  return warned.is_in(lead) || retried.is_in(first_line(after, kLineReach));
}

// With the line before it, if wrapping may have parted the two.
std::string_view leading_text(std::string_view before) {
  constexpr size_t kWrappedWords = 12;
  const size_t own = last_line(before, kLineReach).size();
  if (own > kWrappedWords) return before.substr(before.size() - own);
  const size_t end = before.substr(0, before.size() - own).find_last_not_of("\r\n") + 1;
  const size_t start = end - last_line(before.substr(0, end), kLineReach).size();
  return before.size() - start > 2 * kLineReach ? before.substr(before.size() - own) : before.substr(start);
}

}  // namespace

void Scanner::start_file(std::string name) {
  file_ = std::move(name);
  state_ = 0;
  line_ = 1;
}

void Scanner::feed(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(std::min(text.size(), kStep))) {
    pending_ += text.substr(0, kStep);
    move_plain_text(pending_, window_, false);
    if (window_.size() < scanned_ + kStep + kLookAhead) continue;
    scan(window_.size() - kLookAhead);
    const size_t old = scanned_ - kLookBack;
    count_lines(old);
    window_.erase(0, old);
    dropped_ += old;
    scanned_ -= old;
    counted_ -= old;
  }
}

void Scanner::end_file() {
  move_plain_text(pending_, window_, true);
  scan(window_.size());
  count_lines(window_.size());
  seen_.lines += window_.empty() || window_.ends_with('\n') ? line_ - 1 : line_;
  if (seen_.failures.empty()) find_translated_signal();
  if (!seen_.xids.empty()) {
    const std::optional<Timestamp> end = last_timestamp(window_);
    for (Xid& xid : seen_.xids) {
      if (xid.sighting.file == file_) xid.log_end = end;
    }
  }
  dropped_ += window_.size();
  window_.clear();
  scanned_ = counted_ = 0;
}

Observations Scanner::finish() {
  seen_.versions = versions_.versions();
  std::ranges::stable_sort(seen_.errors, {}, &Sighting::position);
  return std::move(seen_);
}

void Scanner::scan(size_t end) {
  while (scanned_ < end) {
    scanned_ = cues_.finder.advance(state_, window_.data(), scanned_, end);
    for (const u32 index : cues_.finder.found(state_)) on_cue(cues_.all[index], scanned_);
  }
}

void Scanner::count_lines(size_t end) {
  const std::string_view text(window_.data(), end);
  for (size_t at = text.find('\n', counted_); at != text.npos; at = text.find('\n', at + 1)) ++line_;
  counted_ = std::max(counted_, end);
}

// Nothing if the letters that end at `end` only happen to spell the phrase.
std::optional<size_t> Scanner::start_of(const Cue& cue, size_t end) const {
  const char last = cue.phrase.back();
  const bool runs_on = is_letter(last) ? cue.is_word && is_letter(window_[end]) : window_[end] != last;
  if (runs_on && last != '*') return std::nullopt;
  size_t start = end;
  for (size_t left = cue.letters; left > 0; left -= is_letter(window_[--start]) ? 1 : 0) {
    if (start == 0 || end - start > kLineReach) return std::nullopt;
  }
  const std::string_view found = std::string_view(window_).substr(start, end - start);
  if (cue.use != Use::Blocking && !has_shape_of(found, cue.phrase)) return std::nullopt;
  if (start == 0) return start;
  const char previous = window_[start - 1];
  const bool after_escaped_newline = start > 1 && previous == 'n' && window_[start - 2] == '\\';
  // "open-clip-torch 2.20" is not torch.
  const bool in_name = previous == '_' || (previous == '-' && cue.use == Use::Version);
  const bool starts_word = !is_letter(previous) && !in_name;
  const bool may_end_word = cue.use == Use::Traceback || cue.use == Use::Failure;
  return starts_word || after_escaped_newline || may_end_word ? std::optional(start) : std::nullopt;
}

void Scanner::on_cue(const Cue& cue, size_t end) {
  const bool is_message = cue.use == Use::Message || cue.use == Use::VagueMessage;
  if (is_message && tallies_[cue.index].fatal >= kRepeatsRead) return;
  if (cue.use == Use::Failure && seen_.failures.size() == kSightingsKept) return;
  const std::optional<size_t> start = start_of(cue, end);
  if (!start) return;
  const std::string_view before(window_.data(), *start);
  const std::string_view after = std::string_view(window_).substr(end);
  switch (cue.use) {
    case Use::Message:
    case Use::VagueMessage:
      return on_message(cue, *start, end);
    case Use::Xid:
      // All are read, since the one that matters is more often the last than the first.
      return add_xid(seen_.xids, sighting_at(*start, kLineReach, kLineReach));
    case Use::Gpu:
      if (++gpu_names_read_ <= kRepeatsRead) add_named_gpus(seen_.gpus, after.substr(0, kLookAhead / 2));
      return;
    case Use::Version:
      return versions_.offer(cue.index, before, after);
    case Use::RulePhrase:
      seen_.phrases.insert(cue.phrase);
      return;
    case Use::Traceback:
      if (seen_.tracebacks.size() < kSightingsKept) {
        seen_.tracebacks.push_back(sighting_at(*start, kLineReach, kLookAhead));
      }
      return;
    case Use::Failure:
      return on_failure_word(*start);
    case Use::Blocking: {
      // PyTorch's own message advises "passing" it.
      const std::string_view lead = before.substr(before.size() - std::min<size_t>(before.size(), 100));
      seen_.launch_blocking |= letters_of(lead).find("passing") == std::string::npos;
      return;
    }
    case Use::Command:
      if (seen_.errors.empty() &&
          (before.ends_with("$ ") || before.ends_with("+ ") || before.ends_with("# "))) {
        const std::string_view line = first_line(std::string_view(window_).substr(*start), 2 * kLineReach);
        static const Pattern starts_a_job(
            R"(\.py|^vllm serve | -m (?:vllm\.entrypoints|sglang\.launch_server))");
        if (line.size() < 2 * kLineReach && starts_a_job.is_in(line)) seen_.command = line;
      }
      return;
  }
}

void Scanner::on_message(const Cue& cue, size_t start, size_t end) {
  const Message& message = tables().messages[cue.index];
  const std::string_view before(window_.data(), start);
  const std::string_view after = std::string_view(window_).substr(end, kLineReach);
  const std::string_view lead = last_line(before, kLineReach);
  Tally& tally = tallies_[cue.index];
  // A line often gives both the name and the text.
  const bool is_repeat = tally.last_position && *tally.last_position + lead.size() >= dropped_ + start;
  if ((is_repeat && lead.size() < kLineReach) || (message.then && !message.then->starts(after))) return;
  static const Pattern about_cuda(tables().messages_file.text("about_cuda"));
  if (cue.use == Use::VagueMessage && !about_cuda.is_in(leading_text(before))) return;

  const bool may_survive = message.timing != Timing::Late && message.role != Role::Report;
  const bool survived = may_survive && is_survived(lead, after);
  const bool is_flood = survived && tally.survived >= kRepeatsRead;
  if (!is_flood && is_source_code(lead, after)) return;
  tally.last_position = dropped_ + start;
  const u64 count = ++(survived ? tally.survived : tally.fatal);
  if (count > kRepeatsRead) return;
  const std::optional<int> rank = rank_in(lead);
  if (rank) seen_.ranks[&message].insert(*rank);
  if (count > kSightingsKept) return;
  Sighting sighting = sighting_at(start, bytes_kept_ < kMostBytesKept ? kLookBack : kKeptAfter, kKeptAfter);
  bytes_kept_ += sighting.text.before.size() + sighting.text.after.size();
  sighting.message = &message;
  sighting.survived = survived;
  seen_.errors.push_back(std::move(sighting));
}

void Scanner::on_failure_word(size_t start) {
  static const Pattern failure(tables().messages_file.text("failure"));
  static const Pattern no_failure(tables().messages_file.text("no_failure"));
  if (dropped_ + start < failures_read_to_) return;
  const std::string_view lead = last_line(std::string_view(window_).substr(0, start), kLineReach);
  const std::string_view rest = first_line(std::string_view(window_).substr(start), kLineReach);
  failures_read_to_ = dropped_ + start + rest.size();
  const std::string_view line(window_.data() + start - lead.size(), lead.size() + rest.size());
  if (!failure.is_in(line) || no_failure.is_in(line) || is_source_code(lead, rest) || is_survived(lead, rest))
    return;
  seen_.failures.push_back(sighting_at(start, kLineReach, kLineReach));
}

// Cues know only ASCII. A shell reports the signal after all of the program's output, so the last window has
// it.
void Scanner::find_translated_signal() {
  for (const std::string& text : tables().messages_file.texts("translated_signals")) {
    const size_t start = window_.rfind(text);
    if (start == std::string::npos) continue;
    Sighting& sighting = seen_.failures.emplace_back(sighting_at(start, kLineReach, kLineReach));
    // The lines are already counted to the end.
    sighting.line -= std::ranges::count(std::string_view(window_).substr(start), '\n');
    return;
  }
}

Sighting Scanner::sighting_at(size_t start, size_t before, size_t after) {
  count_lines(start);
  before = std::min(before, start);
  Excerpt text{window_.substr(start - before, before), window_.substr(start, after)};
  const std::optional<int> rank = rank_in(last_line(text.before, kLineReach));
  return {.file = file_, .line = line_, .position = dropped_ + start, .text = std::move(text), .rank = rank};
}

}  // namespace cuwhy::triage
