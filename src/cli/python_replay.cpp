#include "cli/python_replay.h"

#include "cli/job.h"
#include "report/merge.h"
#include "virtual_gpu/bundle/draft.h"

namespace cuwhy::cli {
namespace {

using namespace std::chrono_literals;
using report::Report;

// The current folder is taken off the path, since what came with a bundle must not be imported.
constexpr const char* kStartReplay =
    "import sys; sys.path[:] = filter(None, sys.path); from cuwhy.bundles.start import main; main()";

}  // namespace

Result<Report> replay_in_python(bundle::Contents contents, session::Options options,
                                const std::string& python, const char* module) {
  // Only the preconditions run, so no operator needs the host.
  options.ops = session::Ops::Kernels;
  StatusLine status;
  Job job(status);
  const SessionFolder session("", options);
  const std::string stem = fmt::format("{}/{}/bundle", session.path(), session::kScratchFolder);
  if (const Result<> written = bundle::write_draft(stem, {contents.manifest, {contents.data}}); !written)
    return written.error();
  contents = {};
  job.start({python, "-c", kStartReplay, stem, module}, session, session.variables());
  while (job.command_running()) job.wait(1s);

  Report report = report::merge(job.program(), options, job.read_journals());
  std::erase_if(report.unchecked, [](const Unchecked& work) { return work.executed; });
  if (report.left_work_undone()) return Error{report.unchecked.front().reason};
  const report::Program& program = report.program;
  if (!program.start_error.empty() || (program.exit_status != 0 && !program.interrupted)) {
    return error("an operator's bundle needs a Python with PyTorch, which --python names; {}",
                 program.start_error.empty()
                     ? fmt::format("`{}` ended with status {}", python, program.exit_status)
                     : program.start_error);
  }
  return report;
}

}  // namespace cuwhy::cli
