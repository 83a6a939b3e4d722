#include "report/details.h"

#include <fmt/format.h>

#include "core/support/text.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

std::string frame_line(const Location& place, std::string_view binary = {}) {
  const std::string where = place.file.empty() ? short_path(std::string(binary)) : place_text(place);
  return place.function.empty() ? where + '\n' : fmt::format("{} in {}\n", where, place.function);
}

}  // namespace

std::string stack_lines(const Finding& finding) {
  std::string lines = finding.kernel.empty() ? "" : fmt::format("kernel {}\n", finding.kernel);
  for (const Location& place : finding.device_stack) lines += frame_line(place);
  for (const Frame& frame : finding.stack) lines += frame_line(frame.location, frame.binary);
  return lines;
}

std::string unchecked_lines(const Report& report) {
  std::string lines;
  for (const Unchecked& work : report.unchecked) {
    if (work.executed)
      lines += fmt::format("{}: {} ({})\n", work.name, work.reason, counted(work.count, "time"));
  }
  return lines;
}

std::string provenance_text(const Report& report) {
  if (report.inspection)
    return fmt::format("By `cuwhy {}`, version {}.", report.inspection->command, CUWHY_VERSION);
  const session::Options& options = report.options;
  if (options.recorded || options.like_hardware) {
    return fmt::format("By `cuwhy {}`, version {}. The program's exit status was {}.",
                       options.recorded ? "record" : "run --like-hardware", CUWHY_VERSION,
                       report.program.exit_status);
  }
  const std::string how = report.scan
                              ? "scan"
                              : fmt::format("--checks {} --ops {}", fmt::join(options.checks.names(), ","),
                                            session::kOpsNames.at(static_cast<size_t>(options.ops)));
  return fmt::format(
      "Run by cuwhy {} with `{}` on {} of compute capability {} with {}. "
      "The program's exit status was {}.",
      CUWHY_VERSION, how, counted(options.gpus, "virtual GPU"), arch_text(options.gpu_arch),
      byte_size(options.gpu_memory), report.program.exit_status);
}

std::vector<std::string> first_lines(const std::vector<std::string>& lines, size_t limit) {
  if (lines.size() <= limit + 1) return lines;
  std::vector<std::string> first(lines.begin(), lines.begin() + static_cast<i64>(limit));
  first.push_back(
      fmt::format("and {} more, which `--report FILE.json` lists", grouped(lines.size() - limit)));
  return first;
}

}  // namespace cuwhy::report
