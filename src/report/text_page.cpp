#include <fmt/core.h>

#include <algorithm>

#include "report/details.h"
#include "report/excerpt.h"
#include "report/page.h"
#include "report/secrets.h"
#include "report/unicode.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

constexpr size_t kLabelWidth = 6;
constexpr size_t kQuotedLines = 20;
constexpr size_t kHistogramRows = 32;

// Later lines stand under the first, so that no text can pass for a heading of ours.
std::string hanging(std::string_view text) {
  std::string result;
  for (const char letter : printable(masked(text))) {
    result += letter;
    if (letter == '\n') result.append(kLabelWidth + 2, ' ');
  }
  return result;
}

size_t columns_in(std::string_view text) {
  size_t columns = 0;
  for (const char32_t letter : decode(text)) columns += columns_of(letter);
  return columns;
}

// Numbers stand to the right, and the last column as it is.
std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size() - 1);
  for (const auto& row : rows) {
    for (size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], columns_in(row[column]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t column = 0; column < widths.size(); ++column)
      text += std::string(widths[column] + 2 - columns_in(row[column]), ' ') + row[column];
    text += row.back().empty() ? "\n" : fmt::format("  {}\n", row.back());
  }
  return text;
}

}  // namespace

std::string TextPage::paint(Ink ink, std::string_view text) const {
  constexpr std::array kCodes = {"1;31", "1;33", "1;36", "1;32", "1;34", "1"};
  if (!colour_) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(ink)), text);
}

void TextPage::heading(Ink ink, std::string_view label, std::string_view message) {
  text_ += fmt::format("{}: {}\n", paint(ink, label), paint(Ink::Bold, hanging(message)));
}

void TextPage::source(Ink ink, const Location& place, std::string_view caption) {
  const std::string number = std::to_string(place.line);
  const std::string margin(number.size(), ' ');
  const std::string column = place.column > 0 ? fmt::format(":{}", place.column) : "";
  text_ += fmt::format("{}{} {}{}\n", margin, paint(Ink::Blue, "-->"), hanging(place_text(place)), column);
  const auto excerpt = quotes_source_ ? read_excerpt(place) : std::nullopt;
  if (!excerpt) return;
  const std::string bar = paint(Ink::Blue, margin + " |");
  std::string underline(excerpt->width, '^');
  if (!caption.empty()) underline += ' ' + hanging(caption);
  text_ += fmt::format("{}\n{} {}\n", bar, paint(Ink::Blue, number + " |"), excerpt->text);
  text_ += fmt::format("{} {}{}\n", bar, std::string(excerpt->indent, ' '), paint(ink, underline));
}

void TextPage::line(std::string_view label, std::string_view text) {
  if (text.empty()) return;
  text_ +=
      fmt::format("{} {}\n", paint(Ink::Bold, fmt::format("{:>{}}:", label, kLabelWidth)), hanging(text));
}

void TextPage::quote(std::string_view label, const std::vector<std::string>& lines) {
  for (const std::string& text : first_lines(lines, kQuotedLines)) line(label, text);
}

void TextPage::histogram(const LabelSummary& summary) {
  if (!text_.empty()) blank();
  heading(Ink::Blue, "labels", fmt::format("{}: {}", summary.name, summary.description()));
  const u64 total = summary.total();
  std::vector<std::vector<std::string>> rows = {{"value", "label", summary.unit + 's', "share", "files", ""}};
  for (const LabelCount* row : summary.rows_to_show(kHistogramRows)) {
    const std::string meaning = hanging(row->meaning());
    rows.push_back({hanging(row->value), row->label, grouped(row->count), share_text(row->count, total),
                    grouped(row->files), row->fit == Fit::Bad ? paint(Ink::Red, meaning) : meaning});
  }
  if (!summary.changes_values()) {
    for (auto& row : rows) row.erase(row.begin() + 1);
  }
  if (rows.size() > 1) text_ += table(rows);
  if (const std::string rest = summary.rest_text(rows.size() - 1); !rest.empty())
    text_ += fmt::format("  {}\n", rest);
}

}  // namespace cuwhy::report
