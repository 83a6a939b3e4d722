#include "report/refusals.h"

#include <algorithm>
#include <map>

namespace cuwhy::report {
namespace {

using Kind = Exception::Kind;

Finding& finding_of(Entry& entry) { return std::get<Finding>(entry.content); }

// The kernel did not run, and the program went on as if it had. With no blocks, it had nothing to do.
void blame_unnoticed(Finding& launch) {
  const bool is_empty = !launch.causes.empty() && launch.causes.front().id == CauseId::EmptyInput;
  launch.severity = is_empty ? Severity::Warning : Severity::Error;
  launch.notes.emplace_back(is_empty
                                ? "nothing checked this launch; the next cudaGetLastError would fail"
                                : "nothing checked this launch, so the program went on without its results");
  launch.help.emplace_back("call cudaGetLastError after each launch");
}

// `is_last`: the process computed nothing after the refusal.
bool accounts_for(const Finding& refusal, bool is_last, const Exception& exception) {
  const bool of_memory = refusal.code == Code::OutOfMemory || refusal.code == Code::AbsurdAllocation;
  // A handler that got on with the work had coped.
  if (exception.in_handler && !is_last) return false;
  return exception.kind == Kind::OutOfMemory ? of_memory
                                             : exception.kind == Kind::Cuda && (!of_memory || is_last);
}

// `troubles` are all that may have made one test, or the process outside its tests, fail.
void blame_among(const std::vector<Entry*>& troubles, const Journal& process, bool failed) {
  const std::string& test = troubles.front()->test;
  Entry& last = **std::ranges::max_element(
      troubles, {}, [](const Entry* entry) { return std::tuple(entry->work, entry->time); });
  const bool is_last = last.work == process.counters.work();
  bool raised = false;
  for (const Exception& exception : process.exceptions) {
    if (exception.test != test) continue;
    raised = true;
    if (last.survivable && accounts_for(finding_of(last), is_last, exception))
      finding_of(last).severity = Severity::Error;
  }
  if (raised || !failed || !test.empty()) return;
  // Without an exception, the sign is that nothing was computed afterwards.
  if (last.survivable && is_last) {
    finding_of(last).severity = Severity::Error;
  } else if (std::ranges::all_of(troubles, &Entry::survivable)) {
    // A program that ignores a launch's result fails later, of what the kernel did not write.
    for (Entry* entry : troubles) {
      if (finding_of(*entry).code == Code::InvalidLaunch) finding_of(*entry).severity = Severity::Error;
    }
  }
}

void blame_within(Journal& process, bool failed) {
  std::map<std::string, std::vector<Entry*>> troubles_by_test;
  for (Entry& entry : process.entries) {
    const auto* finding = std::get_if<Finding>(&entry.content);
    const bool is_trouble = finding != nullptr ? entry.survivable || finding->severity == Severity::Error
                                               : !std::get<Unchecked>(entry.content).executed;
    if (is_trouble) troubles_by_test[entry.test].push_back(&entry);
  }
  for (const auto& [test, troubles] : troubles_by_test) blame_among(troubles, process, failed);
}

// A pool's worker hands its exception to the parent, which dies of it, and itself ends well.
bool died_of_anothers_refusal(const Journal& process) {
  return std::ranges::none_of(process.entries, &Entry::survivable) &&
         std::ranges::any_of(process.exceptions, [](const Exception& exception) {
           return exception.kind == Kind::Cuda || exception.kind == Kind::OutOfMemory;
         });
}

}  // namespace

void blame_refusals(std::vector<Journal>& journals, bool was_interrupted) {
  const bool handed_on = std::ranges::any_of(journals, died_of_anothers_refusal);
  for (Journal& process : journals) {
    blame_within(process, !was_interrupted && (process.ending.failed() || handed_on));
    for (Entry& entry : process.entries) {
      if (entry.unnoticed && finding_of(entry).severity == Severity::Note) blame_unnoticed(finding_of(entry));
    }
  }
}

}  // namespace cuwhy::report
