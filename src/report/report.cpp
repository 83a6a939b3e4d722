#include "report/report.h"

#include <algorithm>

namespace cuwhy::report {

u64 Report::count(Severity severity) const {
  return std::ranges::count(findings, severity, &Finding::severity);
}

bool Report::left_work_undone() const { return !std::ranges::all_of(unchecked, &Unchecked::executed); }

bool Report::did_work() const {
  return coverage.work() + coverage[session::Counter::Copies] > work_outside_tests;
}

Verdict Report::verdict() const {
  if (count(Severity::Error) > 0) return Verdict::Findings;
  if (left_work_undone() || (inspection && inspection->saw_unknown_failure)) return Verdict::Incomplete;
  const bool ended_well = program.exit_status == 0 && !program.interrupted && bad_endings.empty();
  return inspection || (ended_well && did_work() && !options.like_hardware) ? Verdict::Clean
                                                                            : Verdict::Incomplete;
}

std::string_view name_of(Verdict verdict) {
  constexpr auto kNames = std::to_array<std::string_view>({"clean", "incomplete", "findings"});
  return kNames.at(static_cast<size_t>(verdict));
}

}  // namespace cuwhy::report
