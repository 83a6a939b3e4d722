#include "inspect/triage/repair.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/support/strings.h"
#include "inspect/triage/pattern.h"

namespace cuwhy::triage {
namespace {

constexpr char kEscape = '\x1b';
constexpr size_t kLongestCode = 64;
constexpr char kPlace = '\x01';  // Stands between an excerpt's halves while they are repaired as one.

// Of the terminal code that `text` starts with; 0 if it is ordinary text. `text` ends in a NUL.
size_t code_length(const char* text) {
  const bool has_escape = text[0] == kEscape;
  if (text[0] == '\0' || (has_escape && text[1] != '[')) return 1;
  const size_t start = has_escape ? 2 : 1;
  size_t end = start;
  while (end < kLongestCode - 1 &&
         ((text[end] >= '0' && text[end] <= '9') || text[end] == ';' || (has_escape && text[end] == '?'))) {
    ++end;
  }
  if (has_escape) return text[end] >= '@' ? end + 1 : end;
  // Pasting often loses the escape character itself.
  return end > start && text[end] == 'm' ? end + 1 : 0;
}

void drop_spelled_escape(std::string& plain) {
  for (const std::string_view spelling : {"\\u001b", "\\x1b", "\\033", "#033", "^[", "␛", "\ufffd"}) {
    if (plain.ends_with(spelling)) return plain.resize(plain.size() - spelling.size());
  }
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

// As in JSON logs and in the repr of an exception. A Windows path alone must not set this off.
void unescape(std::string& text) {
  static const Pattern escaped(R"(File \\"|\\n +File |\\n"|\\n\w*Error)");
  if (!escaped.is_in(text)) return;
  static const Pattern record_break(R"re(\\n",[^\n]*\n\{"\w+": ?")re");
  record_break.replace_in(text, "\n");
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {
      {"\\\\", "\x02"}, {"\\n", "\n"},    {"\\r", ""},      {"\\t", " "},     {"\\\"", "\""},
      {"\\'", "'"},     {"\\u003c", "<"}, {"\\u003e", ">"}, {"\\u0026", "&"}, {"\x02", "\\"}};
  for (const auto& [from, to] : kEscapes) replace_all(text, from, to);
}

// A terminal breaks long lines at its width, even within a word. Then many lines have just that width.
void unwrap(std::string& text) {
  const std::vector<std::string_view> lines = lines_of(text);
  const auto width_of = [](std::string_view line) -> size_t {
    return std::ranges::count_if(line, [](char byte) { return byte != kPlace && (byte & 0xc0) != 0x80; });
  };
  size_t width = 0;
  for (const std::string_view line : lines) width = std::max(width, width_of(line));
  const auto is_full = [&](std::string_view line) {
    return width_of(line) == width && !line.ends_with("  ") && !line.ends_with("│");
  };
  if (width < 60 || width > 320 || std::ranges::count_if(lines, is_full) < 2) return;
  std::string joined;
  for (size_t index = 0; index < lines.size(); ++index) {
    const bool repeats = index + 1 < lines.size() && lines[index + 1].starts_with(lines[index].substr(0, 8));
    joined.append(lines[index]).append(is_full(lines[index]) && !repeats ? "" : "\n");
  }
  text = joined;
}

void unbox(std::string& text) {
  static const Pattern broken_path(R"(│ (\S{40,}) │\s*│ )");
  for (int part = 0; part < 4 && broken_path.replace_in(text, "│ \\1");) ++part;
  static const Pattern border(R"(\xe2[\x94\x95][\x80-\xbf])");
  border.replace_in(text, " ");
}

void unmark(std::string& text) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&#39;", "'"},  {"&#x27;", "'"}, {"&amp;", "&"},
      {"“", "\""},   {"”", "\""},   {"<br>", "\n"},   {"\u00a0", " "}, {"&nbsp;", " "}, {"❱", "-->"}};
  for (const auto& [from, to] : kSpellings) replace_all(text, from, to);
  static const Pattern link(R"(\[([^\[\]\n]*)\]\((?:https?|file|vscode[\w-]*):[^)\s]*\))");
  link.replace_in(text, "\\1");
  static const Pattern escaped_mark(R"(\\([\[\]<>*`]))");
  escaped_mark.replace_in(text, "\\1");
}

std::optional<int> process_in(std::string_view line) {
  static const Pattern pid(R"(\bpid=(\d{1,9})\b)");
  if (int number = 0; pid.is_in(line, &number)) return number;
  return rank_in(line);
}

void drop_other_processes(std::string& text) {
  constexpr size_t kPrefixReach = 120;
  const std::vector<std::string_view> lines = lines_of(text);
  const auto own = std::ranges::find_if(lines, [](auto line) { return line.find(kPlace) != line.npos; });
  const std::optional<int> process =
      own == lines.end() ? std::nullopt : process_in(own->substr(0, kPrefixReach));
  if (!process) return;
  std::string kept;
  for (const std::string_view line : lines) {
    if (process_in(line.substr(0, kPrefixReach)).value_or(*process) == *process) kept.append(line) += '\n';
  }
  text = kept;
}

}  // namespace

void move_plain_text(std::string& pending, std::string& plain, bool is_last) {
  const size_t end = is_last ? pending.size() : pending.size() - std::min(pending.size(), kLongestCode);
  size_t position = 0;
  size_t moved = 0;
  while (position < end) {
    position = std::min(end, position + std::strcspn(&pending[position], "\x1b["));
    if (position == end) break;
    const size_t length = code_length(&pending[position]);
    if (length > 0) {
      plain.append(pending, moved, position - moved);
      if (pending[position] == '[') drop_spelled_escape(plain);
      moved = position + length;
    }
    position += std::max<size_t>(length, 1);
  }
  plain.append(pending, moved, position - moved);
  pending.erase(0, position);
}

Excerpt repaired(const Excerpt& raw) {
  std::string text = raw.before + ' ' + raw.after;
  std::ranges::replace(text, kPlace, ' ');
  text[raw.before.size()] = kPlace;
  static const Pattern line_end(R"(\r+\n?)");
  line_end.replace_in(text, "\n");
  unescape(text);
  unwrap(text);
  unbox(text);
  unmark(text);
  drop_other_processes(text);
  static const Pattern spaces(R"([ \t]{2,}|\t)");
  spaces.replace_in(text, " ");
  const size_t place = text.find(kPlace);
  if (place == std::string::npos) return raw;
  return {text.substr(0, place), text.substr(place + 1)};
}

std::string_view last_line(std::string_view text, size_t limit) {
  size_t start = text.size();
  while (start > 0 && text.size() - start < limit && text[start - 1] != '\n' && text[start - 1] != '\r')
    --start;
  return text.substr(start);
}

std::string_view first_line(std::string_view text, size_t limit) {
  text = text.substr(0, limit);
  return text.substr(0, text.find_first_of("\r\n"));
}

std::optional<int> rank_in(std::string_view line) {
  // PyTorch, torchrun's --tee, vLLM, Open MPI, and srun's --label.
  static const Pattern prefix(
      R"((?:\[(?:[Rr]ank ?|default)|\brank=|Worker_TP|\[1,)(\d{1,6})(?:\]:|\] |\]<| pid)|^ *(\d{1,3}): )");
  std::optional<int> rank;
  for (std::string tagged, labelled; prefix.take_from(line, &tagged, &labelled);) {
    if (!tagged.empty() || !rank) rank = std::stoi(tagged + labelled);
  }
  return rank;
}

}  // namespace cuwhy::triage
