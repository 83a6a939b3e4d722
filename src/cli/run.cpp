// `cuwhy run` and `cuwhy scan`: start the program in a session, follow it to its end, and report.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cli/batch.h"
#include "cli/bundle_folder.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/meeting.h"
#include "cli/report_files.h"
#include "cli/sandbox.h"
#include "cli/scan.h"
#include "cli/static_runtime.h"
#include "cli/suppression_files.h"
#include "core/support/files.h"
#include "report/merge.h"
#include "report/scan.h"
#include "report/words.h"

namespace cuwhy::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kTick = 500ms;
constexpr auto kQuietStart = 2s;  // A short run shows no status line.
constexpr auto kSlowRun = 120s;
constexpr auto kPatienceForHelpers = 2s;
constexpr auto kPatienceForHosts = 60s;

// One on each line. A pipe has no path, and has been read to its end.
std::string whole_paths(const std::vector<std::string>& paths) {
  std::string lines;
  for (const std::string& path : paths) {
    const std::string whole = real_path(path);
    if (!whole.empty()) lines += (lines.empty() ? "" : "\n") + whole;
  }
  return lines;
}

class Run {
 public:
  explicit Run(const RunRequest& request)
      : request_(request),
        meeting_(request.shared_folder.empty() ? std::nullopt
                                               : std::optional(Meeting(request.shared_folder))),
        // A launcher such as srun starts processes on other hosts, and they must reach the session too.
        session_(meeting_ ? request.shared_folder : "", request.options) {}

  report::Report to_the_end(std::vector<report::Suppression> suppressions, bundle::Contents batches) {
    if (!request_.batch.empty()) offer_batches(std::exchange(batches, {}), session_.path());
    if (!request_.bundle_folder.empty()) ask_for_drafts(session_.path());
    Variables variables = session_.variables(is_scan());
    variables[kSuppressionsVariable] = whole_paths(request_.suppression_paths);
    if (is_scan()) {
      variables.merge(scan_variables(request_, session_.path()));
      sandbox_.emplace(session_.path(), likely_outputs(request_), request_.has_network);
    }
    job_.start(request_.command, session_, variables, [this] {
      if (sandbox_) sandbox_->enter();
    });
    while (job_.command_running()) tick("running");
    follow_orphans();
    std::vector<report::Journal> journals = job_.read_journals();
    if (meeting_) std::ranges::move(meet_other_hosts(), std::back_inserter(journals));
    status_.hide();
    std::optional<report::ScanSummary> scan;
    if (is_scan()) scan = report::conclude_scan(session_.path(), request_.options, journals);

    report::Report report =
        report::merge(job_.program(), request_.options, std::move(journals), std::move(suppressions));
    report.scan = std::move(scan);
    const bool was_too_much =
        report.program.signal == SIGKILL || (report.program.interrupted && Clock::now() - start_ > kSlowRun);
    report.suggests_scan = was_too_much && !is_scan() && !request_.options.like_hardware &&
                           report.coverage[session::Counter::HostOperators] > 0;
    if (report.program.exit_status == 0) job_.note_background_processes(report, cuda_in_use());
    if (report.processes == 0 && report.program.start_error.empty()) {
      if (auto runtime = find_static_runtime(request_.command.front()))
        report.unchecked.insert(report.unchecked.begin(), *std::move(runtime));
    }
    const bool found_fault = report.count(Severity::Error) > 0;
    if (auto gap = request_.batch.empty() ? std::nullopt : gap_in_feeding(session_.path(), found_fault))
      report.unchecked.insert(report.unchecked.begin(), *std::move(gap));
    save_bundles(report, session_.path(), request_.bundle_folder);
    return report;
  }

 private:
  bool is_scan() const { return request_.options.scan != session::Scan::None; }

  void tick(std::string_view activity) {
    job_.wait(kTick);
    if (meeting_) meeting_->keep_alive();
    const auto elapsed = std::chrono::floor<std::chrono::seconds>(Clock::now() - start_);
    if (elapsed < kQuietStart || !StatusLine::available()) return;
    std::string work = is_scan() ? report::scan_progress(session_.path()) : "";
    if (work.empty()) work = report::work_text(report::total_counters(report::read_tallies(session_.path())));
    const char* hint =
        elapsed > kSlowRun && !is_scan() ? " (for a fault in the data, `cuwhy scan` is quicker)" : "";
    status_.show(fmt::format("cuwhy: {}, {}:{:02}{}, {}", activity, elapsed.count() / 60,
                             elapsed.count() % 60, hint, work));
  }

  bool cuda_in_use() const {
    const std::string own_name = session::process_name();
    const std::string host = own_name.substr(0, own_name.rfind('-'));
    return job_.any_running() &&
           std::ranges::any_of(report::read_tallies(session_.path()), [&](const auto& process) {
             return process.used_cuda() && process.host == host && kill(process.pid, 0) == 0;
           });
  }

  // What a successful command left running is followed while it uses CUDA. A daemon must not hold us for
  // ever.
  void follow_orphans() {
    const auto deadline = Clock::now() + kPatienceForHelpers;
    const bool succeeded = job_.program().exit_status == 0;
    while (job_.any_running() &&
           (Clock::now() < deadline || (succeeded && !job_.told_to_stop() && cuda_in_use()))) {
      tick("waiting for background processes");
    }
  }

  std::vector<report::Journal> meet_other_hosts() {
    meeting_->hand_in(session_.path());
    const auto deadline = Clock::now() + kPatienceForHosts;
    while (meeting_->others_running() && Clock::now() < deadline && !job_.told_to_stop()) {
      tick("waiting for the other hosts");
    }
    return meeting_->others_journals();
  }

  const RunRequest& request_;
  const Clock::time_point start_ = Clock::now();
  StatusLine status_;
  Job job_{status_};
  std::optional<Meeting> meeting_;
  SessionFolder session_;
  std::optional<Sandbox> sandbox_;
};

// Code that scores a model often counts on every sample, and code after the training on every step. A scan
// can be repeated without harm.
std::optional<session::Scan> fuller_scan(const report::Report& report) {
  if (!report.scan || !report.failure || report.failure->has_finding || report.count(Severity::Error) != 0)
    return std::nullopt;
  if (report.scan->cut_an_evaluation) return session::Scan::AllInEvaluation;
  return report.scan->cut_a_training && report.scan->samples_in_use.empty()
             ? std::optional(session::Scan::All)
             : std::nullopt;
}

}  // namespace

int run(RunRequest request) {
  auto suppressions = read_suppressions(request.suppression_paths);
  if (!suppressions) {
    complain(suppressions.error().message);
    return kCouldNotRun;
  }
  if (!request.bundle_folder.empty()) {
    if (const Result<> usable = prepare_bundle_folder(request.bundle_folder); !usable) {
      complain(usable.error().message);
      return kCouldNotRun;
    }
  }
  Result<bundle::Contents> batches = request.batch.empty() ? bundle::Contents{} : read_batches(request);
  if (!batches) {
    complain(batches.error().message);
    return kCouldNotRun;
  }
  try {
    report::Report report = Run(request).to_the_end(*suppressions, std::move(*batches));
    for (auto fuller = fuller_scan(report); fuller > request.options.scan; fuller = fuller_scan(report)) {
      complain(fmt::format(
          "the program failed after the scan had left out batches; trying again with all of them{}",
          fuller == session::Scan::All ? "" : " in its evaluation"));
      request.options.scan = *fuller;
      report = Run(request).to_the_end(*suppressions, {});
    }
    return conclude(report, request.report_paths, request.require_clean);
  } catch (const CannotPrepare& refusal) {
    complain(refusal_to_scan(refusal.what()));
    return kCouldNotRun;
  }
}

}  // namespace cuwhy::cli
