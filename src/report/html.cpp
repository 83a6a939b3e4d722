// The report as one page that needs nothing else and runs nothing. It has the words of the text report.
#include <fmt/core.h>

#include <algorithm>

#include "report/details.h"
#include "report/excerpt.h"
#include "report/html_parts.h"
#include "report/page.h"
#include "report/report.h"
#include "report/secrets.h"
#include "report/unicode.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

constexpr int kContextLines = 2;
constexpr size_t kFindingsInFull = 200;
constexpr size_t kQuotedLines = 5000;

std::string_view class_of(Ink ink) {
  constexpr auto kClasses =
      std::to_array<std::string_view>({"red", "yellow", "cyan", "green", "blue", "plain"});
  return kClasses.at(static_cast<size_t>(ink));
}

// Alone, it is for excerpts, which have been masked as code.
std::string with_entities(std::string_view text) {
  std::string html;
  for (const char letter : printable(text)) {
    if (letter == '<' || letter == '>' || letter == '&' || letter == '"' || letter == '\'') {
      html += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      html += letter;
    }
  }
  return html;
}

// What stands in backticks is set as code. They stay in the text unseen, since they may be the user's own.
std::string prose(std::string_view text) {
  const std::string plain = escaped(text);
  std::string html;
  size_t at = 0;
  for (size_t open = 0; (open = plain.find('`', at)) != std::string::npos;) {
    const size_t close = plain.find('`', open + 1);
    if (close == std::string::npos) break;
    html += fmt::format("{}<code><i>`</i>{}<i>`</i></code>", plain.substr(at, open - at),
                        plain.substr(open + 1, close - open - 1));
    at = close + 1;
  }
  return html + plain.substr(at);
}

std::string marked(const Excerpt& excerpt) {
  std::array<std::string, 3> parts;
  size_t column = 0;
  for (const char32_t letter : decode(excerpt.text)) {
    parts.at(column < excerpt.indent ? 0 : (column < excerpt.indent + excerpt.width ? 1 : 2)) +=
        encode(letter);
    column += columns_of(letter);
  }
  return fmt::format("<b>{}<mark>{}</mark>{}</b>", with_entities(parts[0]), with_entities(parts[1]),
                     with_entities(parts[2]));
}

std::string excerpt_html(const Location& place, std::string_view caption) {
  const std::optional<Excerpt> own = read_excerpt(place);
  if (!own) return {};
  std::string html;
  const size_t digits = std::to_string(i64{place.line} + kContextLines).size();
  for (int number = std::max(place.line - kContextLines, 1); number <= place.line + kContextLines; ++number) {
    const std::optional<Excerpt> line = number == place.line ? own : read_excerpt({place.file, number});
    if (!line) continue;
    html += fmt::format("<span class=number>{:>{}}  </span>", number, digits);
    html += number == place.line ? marked(*line) : with_entities(line->text);
    if (number == place.line && !caption.empty()) html += fmt::format("  <em>← {}</em>", escaped(caption));
    html += '\n';
  }
  return fmt::format("<pre class=source>{}</pre>\n", html);
}

std::string folded(std::string_view summary, const std::string& lines) {
  if (lines.empty()) return {};
  return fmt::format("<details><summary>{}</summary><pre>{}</pre></details>\n", summary, escaped(lines));
}

class HtmlPage : public Page {
 public:
  explicit HtmlPage(bool quotes_source) : quotes_source_(quotes_source) {}

  void heading(Ink ink, std::string_view label, std::string_view message) override {
    end_section();
    // The line that closes the text opens the page.
    at_verdict_ = label == "cuwhy";
    if (at_verdict_) {
      title = escaped(message);
      verdict = fmt::format("<h1 class={}><span class=label>cuwhy:</span> {}</h1>\n", class_of(ink),
                            prose(message));
    } else {
      sections += fmt::format("<section class={}><h2><span class=label>{}</span> {}</h2>\n", class_of(ink),
                              escaped(label), prose(message));
      in_section_ = true;
    }
  }

  void source(Ink, const Location& place, std::string_view caption) override {
    const std::string column = place.column > 0 ? fmt::format(":{}", place.column) : "";
    out() += fmt::format("<div class=file>{}{}</div>\n", escaped(place_text(place)), column);
    if (quotes_source_) out() += excerpt_html(place, caption);
  }

  void line(std::string_view label, std::string_view text) override {
    if (!text.empty())
      out() += fmt::format("<div class=row><b>{}</b><div>{}</div></div>\n", escaped(label), prose(text));
  }

  void quote(std::string_view label, const std::vector<std::string>& lines) override {
    if (lines.empty()) return;
    std::string text;
    for (const std::string& each : first_lines(lines, kQuotedLines)) text += escaped(each) + '\n';
    out() += fmt::format("<div class=row><b>{}</b><pre>{}</pre></div>\n", escaped(label), text);
  }

  void stack(const Finding& finding) override {
    out() += folded("Stack, innermost first", stack_lines(finding));
  }
  void histogram(const LabelSummary& summary) override { labels += labels_html(summary); }
  void blank() override {}
  bool is_empty() const override { return sections.empty(); }
  size_t findings_in_full() const override { return kFindingsInFull; }

  void end_section() {
    if (in_section_) sections += "</section>\n";
    in_section_ = false;
  }

  std::string title;
  std::string verdict;
  std::string sections;
  std::string labels;

 private:
  std::string& out() { return at_verdict_ ? verdict : sections; }

  bool quotes_source_;
  bool in_section_ = false;
  bool at_verdict_ = false;
};

}  // namespace

std::string escaped(std::string_view text) { return with_entities(masked(text)); }

std::string render_html(const Report& report) {
  HtmlPage page(report.quotes_source);
  print_report(page, report);
  page.end_section();
  const std::string command =
      report.inspection ? ""
                        : fmt::format("<pre>$ {}</pre>\n", escaped(command_text(report.program.command)));
  return fmt::format(
      "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; style-src "
      "'unsafe-inline'\">\n<meta name=viewport content='width=device-width, initial-scale=1'>\n"
      "<title>cuwhy: {}</title>\n<style>{}</style>\n<header>\n{}{}</header>\n<main>\n{}{}{}</main>\n"
      "<footer>{}</footer>\n</html>\n",
      page.title, style_sheet(), page.verdict, command, page.sections, page.labels,
      folded("Work that ran without checks", unchecked_lines(report)), prose(provenance_text(report)));
}

}  // namespace cuwhy::report
