// The report in words: findings, then what could not be done, then one closing line.
#include <fmt/core.h>

#include "core/support/text.h"
#include "report/details.h"
#include "report/finding_text.h"
#include "report/report.h"
#include "report/scan.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

void print_findings(Page& page, const Report& report) {
  for (size_t index = 0; index < report.findings.size(); ++index) {
    if (index <= page.findings_in_full()) page.blank();
    (index < page.findings_in_full() ? print_finding : print_finding_briefly)(page, report.findings[index]);
  }
}

void print_undone_work(Page& page, const Report& report) {
  for (size_t index = 0; index < report.unchecked.size() && !report.unchecked[index].executed; ++index) {
    const Unchecked& work = report.unchecked[index];
    if (index <= page.findings_in_full()) page.blank();
    const std::string times = work.count > 1 ? fmt::format(" ({} times)", work.count) : "";
    page.heading(Ink::Yellow, "incomplete", fmt::format("{}: {}{}", work.name, work.reason, times));
    if (index < page.findings_in_full()) page.line("help", work.help);
  }
}

void print_bad_endings(Page& page, const Report& report) {
  if (report.bad_endings.empty() || report.verdict() == Verdict::Findings) return;
  page.blank();
  for (const std::string& ending : first_lines(report.bad_endings, page.findings_in_full()))
    page.heading(Ink::Yellow, "incomplete", ending);
}

void print_failure(Page& page, const Failure& failure) {
  std::string who = failure.rank ? fmt::format("rank {}", *failure.rank) : "the program";
  if (!failure.host.empty()) who += " on " + failure.host;
  const std::string reason = failure.has_finding ? ", with the error above" : ": " + failure.message;
  page.blank();
  page.heading(Ink::Yellow, "failure",
               fmt::format("{} failed{}{}", who, failure.rank ? " first" : "", reason));
  if (failure.location && !failure.has_finding) page.source(Ink::Yellow, *failure.location, "raised here");
  if (!failure.disconnected_ranks.empty()) {
    page.line("then", ranks_text(failure.disconnected_ranks) + " failed only because a connection broke");
  }
  // Lightning counts the GPUs itself, so no refusal of ours tells of this.
  if (failure.message.find("You requested gpu") != std::string::npos) {
    page.line("help", "say how many GPUs the program needs: `cuwhy run --gpus N`");
  }
}

std::string ending_text(const Program& program) {
  if (program.signal != 0) {
    return fmt::format("the program was {} by {}", program.interrupted ? "stopped" : "killed",
                       signal_text(program.signal));
  }
  return fmt::format("the program {}exited with status {}", program.interrupted ? "was interrupted and " : "",
                     program.exit_status);
}

// "2 errors and 1 note", or "no errors, but 1 note,".
std::string counts_text(const Report& report, std::string_view no_errors) {
  std::vector<std::string> parts;
  for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Note}) {
    if (const u64 count = report.count(severity)) parts.push_back(counted(count, name_of(severity)));
  }
  if (report.count(Severity::Error) > 0) return listed(parts);
  return parts.empty() ? std::string(no_errors) : fmt::format("{}, but {},", no_errors, listed(parts));
}

std::string tally_text(const Report& report) {
  if (report.inspection) return counts_text(report, "no errors") + ' ' + report.inspection->summary;
  const u64 errors = report.count(Severity::Error);
  std::string text =
      counts_text(report, report.options.recorded         ? "the GPU reported no fault"
                          : report.scan && report.failure ? "no CUDA errors before that"
                          : report.scan                   ? "no errors of data, shapes or memory"
                                        : fmt::format("no {} errors", listed(report.options.checks.names())));
  if (report.scan && report.scan->batches > 0) {
    text += fmt::format(" in {}, of which the model ran {}", counted(report.scan->batches, "batch"),
                        report.scan->batches_run);
  } else {
    text += " in " + work_text(report.coverage);
  }
  if (report.processes > 1) text += fmt::format(" by {} processes", report.processes);
  u64 suppressed = 0;
  for (const Suppression& each : report.suppressed) suppressed += each.count;
  if (suppressed > 0) text += fmt::format("; {} suppressed", counted(suppressed, "finding"));

  std::vector<std::string> unseen;
  for (const Unchecked& work : report.unchecked) {
    // Host operators have their own count.
    if (work.executed && work.reason != "ran on the host") unseen.push_back(work.name);
  }
  if (!unseen.empty() && errors == 0) text += "; not checked: " + listed(unseen, 2);
  return text;
}

// All went well, but there was nothing to check.
bool was_idle(const Report& report) {
  const Program& program = report.program;
  return !report.inspection && !report.did_work() && !report.left_work_undone() &&
         report.bad_endings.empty() && program.exit_status == 0 && !program.interrupted &&
         !report.options.like_hardware;
}

std::string idle_text(const Report& report) {
  if (report.options.recorded) return "made no launch that the recorder saw";
  if (report.skipped_tests > 0)
    return fmt::format("skipped {}, and no other used the GPU, so nothing was checked",
                       counted(report.skipped_tests, "test"));
  return report.processes == 0 ? "never used CUDA, so nothing was checked"
                               : "gave the GPU no work, so nothing was checked";
}

const char* idle_help(const Report& report) {
  if (report.options.recorded)
    return "check that this machine has a GPU and a driver, and that the program selects it; build C++ with "
           "`nvcc -cudart shared`";
  if (report.skipped_tests > 0)
    return "`pytest -rs` says why; if they need more GPUs or a newer one, use --gpus or --gpu-arch";
  return report.processes > 0
             ? "it may have fallen back to the CPU: check how it chooses its device"
             : "check that the program selects the GPU and that its PyTorch is a CUDA build; "
               "with sudo, ssh or a container, put `cuwhy run` inside it";
}

void print_scan(Page& page, const Report& report) {
  if (!report.scan || !report.did_work()) return;
  page.blank();
  constexpr size_t kMostSamples = 8;
  for (const PeakMemory& peak : report.scan->peaks) {
    const std::string rank = peak.rank ? fmt::format(" of rank {}", *peak.rank) : "";
    page.heading(Ink::Bold, "memory",
                 fmt::format("a peak of {} on GPU {}{}, which has {}", byte_size(peak.bytes), peak.gpu, rank,
                             byte_size(report.options.gpu_memory)));
    page.line("of it", division_text(peak));
    if (!peak.samples.empty()) page.line("batch", "with samples " + listed(peak.samples, kMostSamples));
  }
  if (!report.scan->peaks.empty())
    page.line("note", "CUDA's own memory, cuDNN's workspaces and fragmentation come on top");
  if (report.verdict() == Verdict::Findings) return;
  if (report.failure) {
    if (!report.scan->samples_in_use.empty())
      page.line("note",
                "the program failed after it had loaded samples " + listed(report.scan->samples_in_use, 64));
    page.line("note",
              "a wrong shape fails like this on a GPU too; but if the failure comes from a loss or another "
              "result, it may be the scan's doing, which makes those up");
  }
  page.line("note",
            "a scan cannot find NaNs, or faults that depend on trained weights or the number of steps, or "
            "lie inside a skipped kernel");
  page.line("help", "for those, use `cuwhy run` on a small case, or `cuwhy record` on the GPU");
}

void print_closing(Page& page, const Report& report) {
  if (!page.is_empty()) page.blank();
  if (report.inspection) {
    std::string versions;
    for (const auto& [name, version] : report.inspection->versions) {
      versions += fmt::format("{}{} {}", versions.empty() ? "" : ", ", name, version);
    }
    if (!versions.empty()) page.heading(Ink::Bold, "versions", versions);
    const std::vector<std::string>& next = report.inspection->next_command;
    if (!next.empty()) page.heading(Ink::Bold, "next", command_text(next));
  }
  const Verdict verdict = report.verdict();
  if (verdict == Verdict::Findings) return page.heading(Ink::Red, "cuwhy", tally_text(report));
  if (verdict == Verdict::Clean) return page.heading(Ink::Green, "cuwhy", "clean: " + tally_text(report));
  std::string reason = why_incomplete(report);
  if (!report.inspection && report.did_work() && !report.options.like_hardware)
    reason += "; " + tally_text(report);
  page.heading(Ink::Yellow, "cuwhy", "incomplete: " + reason);
  if (was_idle(report)) page.line("help", idle_help(report));
  if (report.suggests_scan)
    page.line("help", "if it was too slow or too large for this machine, `cuwhy scan` skips the arithmetic");
}

}  // namespace

std::string why_incomplete(const Report& report) {
  if (report.inspection) return tally_text(report);
  const Program& program = report.program;
  if (!program.start_error.empty()) return program.start_error;
  if (report.options.like_hardware) return "--like-hardware checks nothing; " + ending_text(program);
  if (report.left_work_undone())
    return report.options.recorded ? "not all could be recorded"
                                   : "not all of the program could be run and checked";
  if (was_idle(report)) return "the program " + idle_text(report);
  if (program.exit_status == 0 && !program.interrupted) return "part of the job did not end well";
  return report.processes == 0 ? ending_text(program) + " and " + idle_text(report) : ending_text(program);
}

void print_report(Page& page, const Report& report) {
  if (report.inspection) {
    for (const LabelSummary& summary : report.inspection->labels) page.histogram(summary);
  }
  print_findings(page, report);
  print_undone_work(page, report);
  print_bad_endings(page, report);
  // In a single process, a finding needs no word on who failed first.
  const auto& failure = report.failure;
  if (failure && (!failure->has_finding || (failure->rank && report.processes > 1)))
    print_failure(page, *failure);
  print_scan(page, report);
  print_closing(page, report);
}

std::string render_text(const Report& report, bool colour) {
  TextPage page(colour, report.quotes_source);
  print_report(page, report);
  return page.text();
}

}  // namespace cuwhy::report
