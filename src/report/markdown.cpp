// The report for an issue tracker. Whatever came from the user stands in a code block that it cannot end.
#include <fmt/core.h>

#include "report/details.h"
#include "report/secrets.h"
#include "report/unicode.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

std::string fenced(std::string_view text) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  text.remove_prefix(std::min(text.find_first_not_of('\n'), text.size()));
  return fmt::format("{0}text\n{1}{0}\n", fence, text);
}

std::string folded(std::string_view summary, const std::string& lines) {
  if (lines.empty()) return {};
  return fmt::format("\n<details>\n<summary>{}</summary>\n\n{}\n</details>\n", summary,
                     fenced(printable(masked(lines))));
}

}  // namespace

std::string render_markdown(const Report& report) {
  const bool faulty = report.verdict() == Verdict::Findings;
  std::string text = fmt::format("### cuwhy: {}\n\n",
                                 faulty ? name_of(report.findings.front().code) : name_of(report.verdict()));
  if (!report.inspection)
    text += fenced(printable(fmt::format("$ {}\n", command_text(report.program.command)))) + '\n';
  text += fenced(render_text(report, false));
  if (faulty)
    text += folded("Stack of the first error, innermost first", stack_lines(report.findings.front()));
  text += folded("Work that ran without checks", unchecked_lines(report));
  return fmt::format("{}\n{}\n", text, provenance_text(report));
}

}  // namespace cuwhy::report
