// `cuwhy __show-new PID`, which a notebook's kernel calls after each cell: what that process has recorded
// since.
#include <fmt/core.h>

#include <fstream>
#include <iterator>

#include "cli/commands.h"
#include "cli/suppression_files.h"
#include "core/support/environment.h"
#include "core/support/files.h"
#include "core/support/strings.h"
#include "report/finding_text.h"
#include "report/merge.h"
#include "report/secrets.h"

namespace cuwhy::cli {
namespace {

// A repeat adds no entry, so each entry's count is kept, in a file between calls.
void keep_new_entries(report::Journal& process) {
  const std::string path =
      fmt::format("{}/{}/shown-{}", session::folder(), session::kScratchFolder, process.pid);
  std::ifstream earlier(path);
  std::vector<u64> shown(std::istream_iterator<u64>(earlier), {});
  shown.resize(process.entries.size());
  std::ofstream now(path);
  std::vector<report::Entry> fresh;
  for (size_t index = 0; index < shown.size(); ++index) {
    report::Entry& entry = process.entries[index];
    const u64 count = std::visit([](const auto& content) { return content.count; }, entry.content);
    now << count << '\n';
    if (count > shown[index]) fresh.push_back(std::move(entry));
  }
  process.entries = std::move(fresh);
}

}  // namespace

int mask_source() {
  fmt::print("{}", report::masked(contents_of("/dev/stdin"), report::Syntax::Code));
  return 0;
}

int show_new(const std::string& pid) {
  report::learn_secrets(split(contents_of(fmt::format("/proc/{}/cmdline", pid)), {"\0", 1}));
  std::vector<report::Journal> journals = report::read_journals(session::folder());
  std::erase_if(journals, [&](const report::Journal& process) { return std::to_string(process.pid) != pid; });
  for (report::Journal& process : journals) keep_new_entries(process);
  auto suppressions = read_suppressions(split(environment_variable(kSuppressionsVariable), "\n"));
  const report::Report report = report::merge(
      {}, {}, std::move(journals), suppressions ? *suppressions : std::vector<report::Suppression>{});
  report::TextPage page(false, true);
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::Note) continue;
    page.blank();
    report::print_finding(page, finding);
  }
  for (const Unchecked& work : report.unchecked) {
    if (work.executed) continue;
    page.blank();
    page.heading(report::Ink::Yellow, "incomplete", fmt::format("{}: {}", work.name, work.reason));
    page.line("help", work.help);
  }
  fmt::print("{}", page.text());
  return 0;
}

}  // namespace cuwhy::cli
