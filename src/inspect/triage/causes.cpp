#include "inspect/triage/causes.h"

#include <fmt/core.h>

#include <algorithm>

#include "inspect/triage/decoders.h"

namespace cuwhy::triage {
namespace {

using knowledge::Affected;
using knowledge::Row;

constexpr size_t kMostCauses = 5;
constexpr size_t kMostBugs = 2;

// Between causes of equal confidence, the earlier basis wins.
enum class Basis : u8 { Figures, Versions, Clue, UnconfirmedBug, Message };

struct Candidate {
  Cause cause;
  Basis basis = Basis::Message;
  const Row* row = nullptr;  // Has its advice and next command.
  const knowledge::KnownBug* bug = nullptr;
};

// The letters of each part of the crash that a rule can look at.
struct Scopes {
  std::string said;
  std::string call;
  std::string stack;
};

// Nothing if one of its conditions fails; otherwise whether it has any.
std::optional<bool> shows_symptoms(const Row& rule, const Scopes& scopes, const Observations& seen) {
  bool has_any = false;
  const auto holds = [&](const char* key, const auto& occurs) {
    has_any |= !rule.texts(key).empty();
    return rule.texts(key).empty() || std::ranges::any_of(rule.texts(key), occurs);
  };
  const auto in = [](const std::string& letters) {
    return [&letters](const std::string& phrase) { return letters.find(letters_of(phrase)) != letters.npos; };
  };
  const bool all = holds("said", in(scopes.said)) && holds("call", in(scopes.call)) &&
                   holds("stack", in(scopes.stack)) &&
                   holds("log", [&](const std::string& phrase) { return seen.phrases.contains(phrase); });
  return all ? std::optional(has_any) : std::nullopt;
}

std::optional<Candidate> apply(const Rule& rule, const Scopes& scopes, const Observations& seen) {
  const std::optional<bool> has_symptoms = shows_symptoms(rule.row, scopes, seen);
  const Affected affected = knowledge::is_affected(rule.row, seen.versions);
  if (!has_symptoms || affected == Affected::No) return std::nullopt;
  const bool unconfirmed = affected == Affected::Unknown;
  if (unconfirmed && (!*has_symptoms || rule.bug == nullptr || rule.row.flag("common"))) return std::nullopt;
  Candidate candidate{.cause = {.id = cause_named(rule.row.text("cause")),
                                .confidence = confidence_named(rule.row.text("confidence")),
                                .message = rule.row.text("summary")},
                      .basis = Basis::Clue,
                      .row = &rule.row,
                      .bug = rule.bug};
  if (rule.bug == nullptr) return candidate;
  if (!unconfirmed && !rule.row.row("affects").values.empty()) candidate.basis = Basis::Versions;
  if (unconfirmed) {
    candidate.basis = Basis::UnconfirmedBug;
    candidate.cause.confidence = Confidence::Possible;
    candidate.cause.message += "; the log does not give the versions";
  }
  candidate.cause.message += fmt::format("\nsee {}", rule.bug->source);
  return candidate;
}

// The cause that a message names by itself, if it does.
void add_stated_cause(std::vector<Candidate>& candidates, const Message& message, Confidence at_best,
                      Basis basis = Basis::Message) {
  const Row& row = message.row;
  if (row.text("because").empty()) return;
  candidates.push_back({.cause = {.id = cause_named(row.text("causes")),
                                  .confidence = std::max(at_best, confidence_named(row.text("confidence"))),
                                  .message = row.text("because")},
                        .basis = basis,
                        .row = &row});
}

// Machine code runs on its own and on later minor versions of one architecture.
void add_missing_architecture(std::vector<Candidate>& candidates, const knowledge::Versions& versions) {
  if (!versions.contains("extension_arch") || !versions.contains("gpu_arch")) return;
  static const Pattern architecture(R"((\d\d?)\.?(\d)\b)");
  const std::string& gpu = versions.at("gpu_arch");
  std::string_view built = versions.at("extension_arch");
  for (int major = 0, minor = 0; architecture.take_from(built, &major, &minor);) {
    if (knowledge::is_within(gpu, fmt::format("{0},>={0}.{1}", major, minor))) return;
  }
  const std::string message =
      fmt::format("the extension was built for {}, but the GPU has compute capability {}",
                  versions.at("extension_arch"), gpu);
  candidates.push_back({{CauseId::ArchNotBuilt, Confidence::Likely, message}, Basis::Figures});
}

// An index that wraps below zero lands 2 GiB or more before its tensor. So may a wild one.
void add_wrapped_offset(std::vector<Candidate>& candidates, std::string memory) {
  static const Pattern distance(R"((\d{10,18}) bytes before)");
  std::erase(memory, ',');
  if (u64 bytes = 0; distance.starts(memory, &bytes) && bytes >= u64{1} << 31) {
    candidates.push_back({{CauseId::Int32Overflow, Confidence::Possible,
                           "the address lies gigabytes before its allocation, as an offset past 2^31 does"},
                          Basis::Figures});
  }
}

std::vector<Candidate> gather(Finding& finding, const Crash& crash, const Observations& seen,
                              const Settings& settings) {
  const Message& message = *crash.first->message;
  std::vector<Candidate> candidates;
  for (const Cause& cause : finding.causes) candidates.push_back({cause, Basis::Figures});
  if (message.is_among({"no-code"})) add_missing_architecture(candidates, seen.versions);
  add_wrapped_offset(candidates, finding.memory);

  Scopes scopes{.said = letters_of(words_of(message, crash.text))};
  if (crash.traceback) {
    scopes.call = letters_of(crash.traceback->call);
    scopes.stack = letters_of(crash.traceback->text);
  } else {
    // People often paste just the last line of code.
    constexpr size_t kLastLines = 200;
    const std::string& before = crash.text.before;
    scopes.call = scopes.stack =
        letters_of(before.substr(before.size() - std::min(before.size(), kLastLines)));
  }
  for (const Rule& rule : tables().rules) {
    if (rule.row.texts("for").empty() || !applies(rule.row, message, finding.code, settings)) continue;
    const std::optional<Candidate> candidate = apply(rule, scopes, seen);
    if (!candidate) continue;
    for (const std::string& note : rule.row.texts("note")) finding.notes.push_back(note);
    if (!candidate->cause.message.empty()) candidates.push_back(*candidate);
  }
  if (finding.causes.empty()) {
    add_stated_cause(candidates, message, crash.is_certain ? Confidence::Proved : Confidence::Likely);
  }
  // That an Xid fits the crash does not prove that it caused it, and a warning may be about something else.
  for (const Sighting* report : crash.driver_reports) {
    if (message.timing >= Timing::Library || message.role == Role::Driver) {
      add_stated_cause(candidates, *report->message, Confidence::Likely, Basis::Figures);
    }
  }
  for (const Sighting* warning : crash.warnings) {
    const bool matters = warning->message->row.flag("fatal") && message.timing != Timing::Late;
    if (matters) add_stated_cause(candidates, *warning->message, Confidence::Likely);
  }
  return candidates;
}

// What the error's own meaning narrows it down to, where nothing singles one cause out.
void add_implied_causes(std::vector<Candidate>& candidates, const Message& message) {
  const bool is_explained = !candidates.empty() && candidates.front().row != &message.row &&
                            candidates.front().cause.confidence != Confidence::Possible;
  if (is_explained) {
    std::erase_if(candidates, [&](const Candidate& each) { return each.row == &message.row; });
    return;
  }
  for (const std::string& name : message.row.texts("causes")) {
    const CauseId id = cause_named(name);
    candidates.push_back({.cause = {.id = id, .message = tables().about(id).text("guess")}});
  }
}

// One entry a cause, though two known bugs may share one. At most one is more than possible.
std::vector<Candidate> shortlist(const std::vector<Candidate>& candidates) {
  std::vector<Candidate> kept;
  size_t bugs = 0;
  for (Candidate candidate : candidates) {
    const bool is_bug = candidate.bug != nullptr;
    const bool is_new = std::ranges::none_of(kept, [&](const Candidate& each) {
      return each.cause.id == candidate.cause.id && (!is_bug || candidate.basis == Basis::UnconfirmedBug);
    });
    const bool is_settled = !kept.empty() && kept.front().cause.confidence == Confidence::Proved;
    if (!is_new || (is_bug ? bugs == kMostBugs : is_settled) || kept.size() == kMostCauses) continue;
    if (!kept.empty() && kept.front().cause.id != candidate.cause.id) {
      candidate.cause.confidence = Confidence::Possible;
    }
    bugs += is_bug ? 1 : 0;
    kept.push_back(std::move(candidate));
  }
  return kept;
}

const Row& remedy_for(CauseId cause, const Message& message, Code code, const Settings& settings) {
  for (const Row& remedy : tables().clues_file.rows("remedy")) {
    if (cause_named(remedy.text("cause")) == cause && applies(remedy, message, code, settings)) return remedy;
  }
  return tables().about(cause);
}

}  // namespace

Ranking rank_causes(Finding& finding, const Crash& crash, const Observations& seen,
                    const Settings& settings) {
  std::vector<Candidate> candidates = gather(finding, crash, seen, settings);
  std::ranges::stable_sort(
      candidates, {}, [](const Candidate& each) { return std::pair(each.cause.confidence, each.basis); });
  if (finding.causes.empty()) add_implied_causes(candidates, *crash.first->message);
  const Row& message = crash.first->message->row;
  Ranking ranking;
  finding.causes.clear();
  const std::vector<Candidate> kept = shortlist(candidates);
  for (const Candidate& candidate : kept) {
    finding.causes.push_back(candidate.cause);
    if (candidate.bug != nullptr) ranking.bugs.push_back(candidate.bug);
    const bool is_best = &candidate == &kept.front();
    const bool speaks = is_best || (candidate.bug != nullptr && candidate.basis != Basis::UnconfirmedBug);
    if (candidate.row == nullptr || !speaks) continue;
    for (const std::string& advice : candidate.row->texts("advice")) finding.help.push_back(advice);
    if (is_best && !candidate.row->texts("next").empty()) ranking.next = candidate.row;
  }
  const bool is_open = kept.empty() || kept.front().cause.confidence == Confidence::Possible;
  if (is_open && finding.help.empty()) finding.help = message.texts("advice");
  if (is_open && ranking.next == nullptr && !message.texts("next").empty()) ranking.next = &message;
  if (!is_open && finding.help.empty())
    finding.help =
        remedy_for(kept.front().cause.id, *crash.first->message, finding.code, settings).texts("advice");
  if (kept.empty()) finding.notes.emplace_back("the log cannot tell the cause");
  return ranking;
}

}  // namespace cuwhy::triage
