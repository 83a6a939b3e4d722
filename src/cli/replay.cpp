// `cuwhy replay`: a kernel runs in this process, and an operator's preconditions are tested in a Python.
#include "cli/commands.h"
#include "cli/python_replay.h"
#include "cli/report_files.h"
#include "cli/terminal.h"
#include "report/user_line.h"
#include "virtual_gpu/bundle/comparison.h"
#include "virtual_gpu/bundle/kernel.h"
#include "virtual_gpu/bundle/manifest.h"

namespace cuwhy::cli {
namespace {

using report::Report;

Result<Report> replay_kernel(bundle::Contents contents, const bundle::Summary& saved) {
  const auto replayed =
      bundle::replay_launch(std::move(contents), saved.machine.step_limit, saved.finding.code != Code::Hang);
  if (!replayed) return replayed.error();
  Report report{.options = saved.machine, .processes = 1};
  report.coverage[session::Counter::Launches] = 1;
  if (!*replayed) return report;
  if (const auto* finding = std::get_if<Finding>(&**replayed)) {
    report.findings.push_back(*finding);
  } else {
    report.unchecked.push_back(std::get<Unchecked>(**replayed));
  }
  return report;
}

// For a call that failed on a GPU, and passes here.
Finding acquittal(const bundle::Summary& saved) {
  const bool is_kernel = saved.kind == bundle::Kind::Kernel;
  return {
      .code = Code::GpuFault,
      .severity = Severity::Note,
      .message =
          fmt::format("this call met {} on the GPU, but {}", saved.finding.error,
                      is_kernel ? "runs clean here on the same inputs" : "its arguments keep all its rules"),
      .location = saved.finding.location,
      .kernel = saved.finding.kernel,
      .operator_name = saved.finding.operator_name,
      .causes = {{.id = CauseId::KnownFrameworkBug,
                  .message = is_kernel
                                 ? "not this kernel's data: a race, the compiler or the driver"
                                 : "not your arguments: a fault in PyTorch, or in the library that it calls"},
                 {.id = CauseId::Hardware, .message = "the GPU itself"}},
      .help = {"repeat it on another GPU: if it fails there too, it is not the hardware"}};
}

Result<Report> replay_file(const ReplayRequest& request) {
  Result<bundle::Contents> contents = bundle::read_file(request.bundle);
  if (!contents) return contents.error();
  const Result<bundle::Summary> saved = bundle::read_summary(contents->manifest);
  if (!saved) return saved.error();
  if (saved->kind == bundle::Kind::Batch)
    return error("it holds batches, which need their program: `cuwhy run --batch BUNDLE -- COMMAND`");
  Result<Report> report =
      saved->kind == bundle::Kind::Kernel
          ? replay_kernel(std::move(*contents), *saved)
          : replay_in_python(std::move(*contents), saved->machine, request.python, "cuwhy.bundles.replaying");
  if (!report) return report;
  report->program.command = {"cuwhy", "replay", request.bundle};
  report->quotes_source = false;
  for (Finding& finding : report->findings) {
    finding = bundle::join(std::move(finding), saved->finding);
    if (!finding.location) finding.location = report::kernel_line(finding);
  }
  if (report->findings.empty() && !report->left_work_undone() && !report->program.interrupted) {
    if (saved->finding.code == Code::GpuFault && !saved->finding.error.empty())
      report->findings.push_back(acquittal(*saved));
    const bool was_captured = saved->finding.code == Code::GpuFault;
    report->unchecked.push_back({.name = was_captured ? "the captured call" : "the saved fault",
                                 .reason = was_captured
                                               ? "the replay found no fault in it"
                                               : "it did not happen again: " + saved->finding.message,
                                 .help = "it may depend on a race, on another kernel or the host, or on the "
                                         "version of cuwhy or PyTorch"});
  }
  return report;
}

}  // namespace

int replay(const ReplayRequest& request) {
  const Result<Report> report = replay_file(request);
  if (report) return conclude(*report, request.report_paths);
  complain(fmt::format("cannot replay `{}`: {}", request.bundle, report.error().message));
  return kCouldNotRun;
}

}  // namespace cuwhy::cli
