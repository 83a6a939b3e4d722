#include "cli/recorded_report.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "cli/recorded_bundles.h"
#include "core/support/clock.h"
#include "inspect/recording/guarded.h"
#include "inspect/recording/suspects.h"
#include "report/merge.h"

namespace cuwhy::cli {
namespace {

using recorder::Snapshot;
using report::Journal;

session::Options machine_of(const Snapshot& snapshot, size_t lane) {
  session::Options machine{.recorded = true};
  const recorder::Context& gpu = snapshot.context_of(lane);
  if (gpu.arch == 0) return machine;
  machine.gpus = std::clamp(snapshot.ring().gpus, 1, session::kMostGpus);
  machine.gpu_memory = gpu.memory;
  machine.gpu_arch = static_cast<int>(gpu.arch);
  machine.multiprocessors = gpu.multiprocessors;
  return machine;
}

// A finding carries its process's stem and its number there in `bundle` through the merge, which keeps the
// first of its repeats.
class Reader {
 public:
  Reader(const RecordRequest& request, const Job& job, const std::string& session_folder,
         const DriverReports& driver)
      : request_(request), job_(job), driver_(driver), journals_(job.read_journals()) {
    for (const std::string& stem : recorder::recording_stems(session_folder)) read(stem);
  }

  report::Report report() {
    // Once one process has a fault or an exception, the launcher ends the others wherever they are.
    const bool raised = std::ranges::any_of(journals_, [](const Journal& process) {
      return std::ranges::count(process.exceptions, report::Exception::Kind::Other,
                                &report::Exception::kind) > 0;
    });
    if (!has_fault_ && !raised && job_.program().exit_status != 0) {
      for (auto& [process, entry] : unfinished_) journals_.at(process).entries.push_back(std::move(entry));
    }
    put_loading_rank_first();
    report::Report report = report::merge(job_.program(), machine_, std::move(journals_));
    RecordedBundles bundles(request_);
    for (Finding& finding : report.findings) {
      const std::optional<BundleFile> source = std::exchange(finding.bundle, std::nullopt);
      if (!source) continue;
      const bool is_capture = source->path.ends_with(recorder::kCaptureSuffix);
      const std::string stem = is_capture ? source->path.substr(0, source->path.rfind('.')) : source->path;
      Result<Snapshot> snapshot = Snapshot::read(stem);
      if (!snapshot) continue;
      if (aborted_.contains(stem)) snapshot->note_abort();
      const std::vector<recorder::Verdict> verdicts = recorder::find_verdicts(*snapshot, driver_.exceptions);
      if (is_capture) {
        bundles.save_capture(finding, *snapshot, verdicts, machine_of(*snapshot, 0));
        continue;
      }
      // A job that was told to stop has not crashed, and leaves no files.
      if (source->size >= verdicts.size() ||
          (finding.severity != Severity::Error && job_.program().interrupted))
        continue;
      const recorder::Verdict& verdict = verdicts[source->size];
      const u64 step =
          verdict.rule != nullptr ? explain_broken_rule(finding, *snapshot, verdict) : verdict.step;
      for (const Unchecked& gap : report.unchecked) {
        if (gap.executed && finding.code == Code::GpuFault)
          finding.notes.push_back(fmt::format("{}: {}", gap.name, gap.reason));
      }
      if (source->size == 0)
        bundles.save_batches(finding, *snapshot, verdict, step, machine_of(*snapshot, verdict.lane));
    }
    if (!request_.capture.empty() && !met_capture_) {
      unchecked_.push_back(
          {.name = "--capture " + request_.capture,
           .reason = request_.from_step > last_step_
                         ? fmt::format("the program ended in step {}", last_step_)
                         : "no such kernel or operator was called outside a graph",
           .help = "give part of a kernel's name, or an operator's as in `aten::convolution`"});
    }
    if (request_.guard && guarded_ == 0 && report.processes != 0) {
      unchecked_.push_back(
          {.name = "--guard",
           .reason = "no allocation was guarded",
           .help =
               "it needs a program that allocates with cudaMalloc or cudaMallocAsync of a shared runtime "
               "(`nvcc -cudart shared`), or their counterparts in the driver, and room in `--guard-memory`"});
    }
    if (!has_fault_ && !driver_.exceptions.empty()) {
      unchecked_.push_back({.name = "an exception in the driver's log",
                            .reason = fmt::format("it has {}, but no recorded process was told of it",
                                                  driver_.exceptions.front().type),
                            .help = "record without core dumps and without --exception-log"});
    }
    job_.note_background_processes(report, gpu_in_background_);
    report.unchecked.insert(report.unchecked.begin(), unchecked_.begin(), unchecked_.end());
    return report;
  }

 private:
  struct BrokenRule {
    size_t process;
    size_t entry;
  };

  // All ranks fail on a gathered value, and only the one that loaded it has the batch.
  void put_loading_rank_first() {
    if (broken_rules_.size() < 2) return;
    const auto entry_of = [this](const BrokenRule& rule) -> report::Entry& {
      return journals_.at(rule.process).entries.at(rule.entry);
    };
    std::ranges::sort(broken_rules_, {}, [&](const BrokenRule& rule) { return entry_of(rule).time; });
    report::Entry& first = entry_of(broken_rules_.front());
    for (const BrokenRule& rule : broken_rules_) {
      const auto& finding = std::get<Finding>(entry_of(rule).content);
      if (!finding.bundle || !recorder::same_lines(finding.stack, std::get<Finding>(first.content).stack))
        continue;
      const Result<Snapshot> snapshot = Snapshot::read(finding.bundle->path);
      if (!snapshot) continue;
      const std::vector<recorder::Verdict> verdicts = recorder::find_verdicts(*snapshot, driver_.exceptions);
      const auto verdict =
          std::ranges::find_if(verdicts, [](const auto& each) { return each.rule != nullptr; });
      if (verdict != verdicts.end() && has_value_in_a_batch(*snapshot, *verdict))
        return std::swap(first.time, entry_of(rule).time);
    }
  }

  size_t journal_of(const Snapshot& snapshot) {
    const auto found = std::ranges::find_if(journals_, [&](const Journal& process) {
      return process.pid == snapshot.pid() && process.host == snapshot.host();
    });
    if (found != journals_.end()) return found - journals_.begin();
    journals_.push_back({.host = snapshot.host(), .pid = snapshot.pid()});
    return journals_.size() - 1;
  }

  void read(const std::string& stem) {
    Result<Snapshot> snapshot = Snapshot::read(stem);
    if (!snapshot) {
      journals_.emplace_back().entries.push_back(
          {Unchecked{.name = "a process",
                     .reason = snapshot.error().message,
                     .help = "make room in TMPDIR, or point it at another disk"}});
      return;
    }
    const recorder::Ring& ring = snapshot->ring();
    const size_t index = journal_of(*snapshot);
    Journal& process = journals_[index];
    if (process.ending.signal == SIGABRT) {
      aborted_.insert(stem);
      snapshot->note_abort();
    }
    if (!process.rank && ring.rank >= 0) process.rank = ring.rank;
    process.counters[session::Counter::Launches] +=
        ring.launches - ring.library_calls - ring.refused_launches;
    process.counters[session::Counter::LibraryCalls] += ring.library_calls;
    process.counters[session::Counter::Copies] += ring.copies;
    last_step_ = std::max(last_step_, ring.step);
    if (!has_fault_ && ring.launches != 0) machine_ = machine_of(*snapshot, 0);
    note_gaps(process, *snapshot);
    read_capture(process, *snapshot);

    if (ring.fault.error == 0) {
      if (auto warning = recorder::warn_of_gpu_events(*snapshot, driver_.events))
        process.entries.push_back({std::move(*warning), false, nanoseconds_now()});
    }
    u64 number = 0;
    for (recorder::Verdict& verdict : recorder::find_verdicts(*snapshot, driver_.exceptions)) {
      verdict.finding.bundle = BundleFile{.path = stem, .size = number++};
      if (verdict.finding.severity != Severity::Error) {
        unfinished_.push_back({index, {std::move(verdict.finding), false, nanoseconds_now()}});
        continue;
      }
      if (!verdict.finding.error.empty()) recorder::add_gpu_events(verdict, *snapshot, driver_.events);
      if (verdict.rule != nullptr && process.rank) broken_rules_.push_back({index, process.entries.size()});
      process.entries.push_back({std::move(verdict.finding), false, verdict.time});
      machine_ = machine_of(*snapshot, verdict.lane);
      has_fault_ = true;
    }
  }

  void note_gaps(Journal& process, const Snapshot& snapshot) {
    const recorder::Ring& ring = snapshot.ring();
    if (ring.markers_refused != 0) {
      process.entries.push_back({Unchecked{
          .name = "which launch is running",
          .reason = fmt::format("the driver refused the markers, with error {}", ring.markers_refused),
          .help = "they need a driver for CUDA 11.7 or later",
          .executed = true}});
    }
    if (ring.own_kernels_refused != 0) {
      process.entries.push_back(
          {Unchecked{.name = "the rules, the red zones, and the kernels inside graphs",
                     .reason = fmt::format("the driver refused the recorder's own kernels, with error {}",
                                           ring.own_kernels_refused),
                     .help = "they are PTX, so the driver's compiler must be installed and not switched off",
                     .executed = !request_.guard}});
    }
    for (Unchecked& gap : recorder::gaps_of_guard(ring.guard)) process.entries.push_back({std::move(gap)});
    guarded_ += ring.guard.with_pages + ring.guard.with_zones_only;
    if (ring.refused_launches != 0) {
      process.entries.push_back(
          {Unchecked{.name = "refused launches",
                     .reason = fmt::format("CUDA answered them with error {}", ring.refusal),
                     .help = "without a GPU and its driver, use `cuwhy run`",
                     .executed = true,
                     .count = ring.refused_launches}});
    }
    if (ring.lost_launches) {
      process.entries.push_back(
          {Unchecked{.name = "some launches", .reason = "the recorder ran out of memory", .executed = true}});
    }
    if (job_.any_running() && !ring.exited && ring.launches != 0 && kill(process.pid, 0) == 0) {
      gpu_in_background_ = true;
    } else if (job_.program().exit_status == 0) {
      if (auto gap = recorder::gap_at_end(snapshot, process.is_daemon))
        process.entries.push_back({std::move(*gap)});
    }
  }

  void read_capture(Journal& process, const Snapshot& snapshot) {
    auto captured = recorder::draft_capture(snapshot);
    if (!captured) return;
    met_capture_ = true;
    if (*captured) {
      // That of the process with the first fault is the one to keep.
      const recorder::Fault& fault = snapshot.ring().fault;
      process.entries.push_back(
          {std::move((*captured)->finding), false, fault.error != 0 ? fault.time : nanoseconds_now()});
    } else {
      process.entries.push_back(
          {Unchecked{.name = "--capture " + request_.capture,
                     .reason = captured->error().message,
                     .help = "for one of PyTorch's own kernels, capture its operator"}});
    }
  }

  const RecordRequest& request_;
  const Job& job_;
  const DriverReports& driver_;
  std::vector<Journal> journals_;
  std::vector<std::pair<size_t, report::Entry>> unfinished_;
  std::vector<BrokenRule> broken_rules_;
  std::vector<Unchecked> unchecked_;
  std::set<std::string> aborted_;  // By stem.
  session::Options machine_{.recorded = true};
  u64 last_step_ = 0;
  u64 guarded_ = 0;
  bool has_fault_ = false;
  bool met_capture_ = false;
  bool gpu_in_background_ = false;
};

}  // namespace

report::Report report_recording(const RecordRequest& request, const Job& job,
                                const std::string& session_folder, const DriverReports& driver) {
  return Reader(request, job, session_folder, driver).report();
}

}  // namespace cuwhy::cli
