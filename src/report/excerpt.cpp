#include "report/excerpt.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "report/encoding.h"
#include "report/pattern.h"
#include "report/secrets.h"
#include "report/unicode.h"

namespace cuwhy::report {
namespace {

constexpr off_t kLargestFile = 16 << 20;
constexpr size_t kLongestLine = 120;  // In characters.
constexpr size_t kLeadIn = 24;        // Characters kept before the underline when a line is cut.
constexpr size_t kTabStop = 4;
constexpr size_t kContext = 4096;  // Bytes before a line, where the name of its secret may stand.
constexpr std::u32string_view kBlanks = U" \t\f\u00a0";

std::string read_text(const std::string& path) {
  struct stat status {};
  // Reading a pipe or a terminal would take the user's input, or never end.
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargestFile)
    return {};
  std::string text(status.st_size, '\0');
  std::ifstream(path, std::ios::binary).read(text.data(), status.st_size);
  std::string converted;
  const std::string_view utf8 = as_utf8(text, converted);
  return std::string(utf8.find('\0') == std::string_view::npos ? utf8 : "");
}

// Python and C++ compilers alike end a line at LF, CR LF or a lone CR.
std::string_view line_of(std::string_view text, int number) {
  for (; number > 1; --number) {
    const size_t end = text.find_first_of("\r\n");
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

// Columns count the bytes of the line in UTF-8, from 1.
size_t index_at(const std::u32string& line, int column) {
  size_t index = 0;
  for (size_t bytes = 1; index < line.size() && bytes < static_cast<size_t>(column); ++index) {
    bytes += encode(line[index]).size();
  }
  return index;
}

// Where the code on a line ends: before its comment and the blanks that lead to it.
size_t end_of_code(std::u32string_view line, std::u32string_view comment) {
  size_t end = 0;
  char32_t quote = 0;
  for (size_t index = 0; index < line.size(); ++index) {
    const char32_t letter = line[index];
    if (quote == 0 && line.substr(index).starts_with(comment)) break;
    if (quote != 0 && letter == '\\') {
      ++index;
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    }
    if (kBlanks.find(letter) == std::u32string_view::npos) end = std::min(index + 1, line.size());
  }
  return end;
}

// As indices of the line's characters. `bytes` lies in `text`.
std::vector<Span> secrets_in(std::string_view text, std::string_view bytes, bool is_utf8, Syntax syntax) {
  const size_t start = bytes.data() - text.data();
  const size_t lead = std::min(start, kContext);
  size_t counted = 0;
  size_t letters = 0;
  const auto index_of = [&](size_t offset) {
    for (; counted + lead < offset; ++counted) letters += !is_utf8 || (bytes[counted] & 0xc0) != 0x80 ? 1 : 0;
    return letters;
  };
  std::vector<Span> spans;
  for (const Span& span : find_secrets(text.substr(start - lead, lead + bytes.size()), syntax)) {
    if (span.end > lead) spans.push_back({index_of(span.begin), index_of(span.end)});
  }
  return spans;
}

// The underline keeps to its expression, and takes in the whole of a mask that it touches.
void mask(std::u32string& line, const std::vector<Span>& secrets, Span& underline) {
  const std::u32string word(kMask.begin(), kMask.end());
  for (size_t number = secrets.size(); number-- > 0;) {
    const size_t begin = secrets[number].begin;
    const size_t end = std::min(secrets[number].end, line.size());
    if (begin >= end) continue;
    line.replace(begin, end - begin, word);
    const size_t new_end = begin + word.size();
    if (underline.begin > begin)
      underline.begin = underline.begin < end ? begin : underline.begin - end + new_end;
    if (underline.end > begin) underline.end = std::max(underline.end, end) - end + new_end;
  }
}

Syntax syntax_of(const std::string& path) {
  static const Pattern settings(R"(\.(?:ya?ml|txt|sh|env|ini|cfg)$)");
  return settings.is_in(path) ? Syntax::Text : Syntax::Code;
}

Excerpt lay_out(const std::u32string& line, size_t begin, size_t end) {
  const size_t first = line.size() > kLongestLine && begin > kLeadIn ? begin - kLeadIn : 0;
  const size_t last = std::min(line.size(), first + kLongestLine);
  Excerpt excerpt{.text = first > 0 ? "..." : ""};
  size_t column = excerpt.text.size();
  for (size_t index = first; index < last; ++index) {
    if (index == begin) excerpt.indent = column;
    const char32_t letter = harmless(line[index]);
    const size_t columns = line[index] == '\t' ? kTabStop - column % kTabStop : columns_of(letter);
    excerpt.text += line[index] == '\t' ? std::string(columns, ' ') : encode(letter);
    column += columns;
    if (index >= begin && index < end) excerpt.width += columns;
  }
  if (last < line.size()) excerpt.text += "...";
  return excerpt;
}

}  // namespace

std::optional<Excerpt> read_excerpt(const Location& place) {
  if (place.line < 1) return std::nullopt;
  const std::string text = read_text(place.file);
  const std::string_view bytes = line_of(text, place.line);
  std::u32string line = decode(bytes);
  const bool is_utf8 = line.size() < bytes.size();
  line.erase(line.find_last_not_of(kBlanks) + 1);
  if (line.empty()) return std::nullopt;

  const size_t code_begin = line.find_first_not_of(kBlanks);
  size_t code_end = end_of_code(line, place.file.ends_with(".py") ? U"#" : U"//");
  if (code_end <= code_begin) code_end = line.size();
  // Without both ends of the expression, or with ends that no longer fit the file, take the statement.
  const size_t begin = index_at(line, place.column);
  const size_t end = index_at(line, place.end_column);
  Span underline = place.column > 0 && begin < end ? Span{begin, end} : Span{code_begin, code_end};
  mask(line, secrets_in(text, bytes, is_utf8, syntax_of(place.file)), underline);
  return lay_out(line, underline.begin, underline.end);
}

}  // namespace cuwhy::report
