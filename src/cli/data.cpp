// `cuwhy data`: checks label files, and shows how far it has come.
#include <algorithm>
#include <chrono>

#include "cli/commands.h"
#include "cli/report_files.h"
#include "cli/terminal.h"
#include "core/support/strings.h"
#include "inspect/data/check.h"

namespace cuwhy::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

Result<report::Report> check_with_progress(const data::Request& request, bool draws_pictures) {
  StatusLine status;
  const Clock::time_point start = Clock::now();
  Clock::time_point shown;
  return data::check_labels(request, draws_pictures, [&](u64 done, u64 total) {
    const Clock::time_point now = Clock::now();
    if (now - shown < 100ms) return;
    shown = now;
    const std::chrono::duration<double> taken = now - start;
    const double left = taken.count() / static_cast<double>(done) * static_cast<double>(total - done);
    status.show(fmt::format("cuwhy: read {} of {} files{}", report::grouped(done), report::grouped(total),
                            taken > 1s ? fmt::format(", about {:.0f} s left", left) : ""));
  });
}

}  // namespace

int check_data(const data::Request& request, const std::vector<std::string>& report_paths) {
  const auto is_page = [](const std::string& path) { return lower_case(path).ends_with(".html"); };
  const Result<report::Report> report =
      check_with_progress(request, std::ranges::any_of(report_paths, is_page));
  if (report) return conclude_inspection(*report, report_paths);
  complain(report.error().message);
  return kBadUsage;
}

}  // namespace cuwhy::cli
