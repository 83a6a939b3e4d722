#include "report/merge.h"

#include <algorithm>
#include <map>
#include <set>

#include "report/aftermath.h"
#include "report/endings.h"
#include "report/first_failure.h"
#include "report/refusals.h"
#include "report/user_line.h"
#include "report/words.h"

namespace cuwhy::report {
namespace {

// The entries of one type in order of time, those that repeat each other in one group.
template <class T>
std::vector<std::vector<const T*>> group_repeats(const std::vector<Journal>& journals) {
  std::multimap<i64, const T*> by_time;
  for (const Journal& process : journals) {
    for (const Entry& entry : process.entries) {
      if (const T* content = std::get_if<T>(&entry.content)) by_time.emplace(entry.time, content);
    }
  }
  std::vector<std::vector<const T*>> groups;
  std::map<std::string, size_t> group_of;
  for (const auto& [time, content] : by_time) {
    const auto [known, first] = group_of.try_emplace(identity_of(*content), groups.size());
    if (first) groups.emplace_back();
    groups[known->second].push_back(content);
  }
  return groups;
}

template <class T>
T earliest_with_count(const std::vector<const T*>& repeats) {
  T merged = *repeats.front();
  merged.count = 0;
  for (const T* repeat : repeats) merged.count += repeat->count;
  return merged;
}

// A scan names every bad sample, also of another data set that comes to the same line.
void add_samples(Finding& merged, const Finding& repeat) {
  if (merged.causes.empty()) return;
  std::vector<Evidence>& named = merged.causes.front().evidence;
  for (const Evidence& evidence : repeat.causes.front().evidence) {
    const auto is_same = [&](const Evidence& each) {
      return std::tie(each.sample, each.files, each.line) ==
             std::tie(evidence.sample, evidence.files, evidence.line);
    };
    if (!evidence.sample.empty() && std::ranges::none_of(named, is_same)) named.push_back(evidence);
  }
}

bool names_a_sample(const Finding* finding) {
  if (finding->causes.empty()) return false;
  return std::ranges::any_of(finding->causes.front().evidence,
                             [](const Evidence& each) { return !each.sample.empty(); });
}

Finding merge_repeats(std::vector<const Finding*> repeats, bool is_scan) {
  // All ranks fail on a gathered value, and only the one that loaded it knows its sample.
  const auto loader = std::ranges::find_if(repeats, names_a_sample);
  if (loader != repeats.end() && (*loader)->rank != repeats.front()->rank)
    std::iter_swap(repeats.begin(), loader);
  Finding merged = earliest_with_count(repeats);
  std::set<int> others;
  for (const Finding* repeat : repeats) {
    if (is_scan) add_samples(merged, *repeat);
    if (repeat->rank && repeat->rank != merged.rank) others.insert(*repeat->rank);
  }
  if (!others.empty()) {
    merged.notes.push_back("the same happened on " + ranks_text({others.begin(), others.end()}));
  }
  return merged;
}

}  // namespace

Report merge(Program program, const session::Options& options, std::vector<Journal> journals,
             std::vector<Suppression> suppressions) {
  Report report{.program = std::move(program), .options = options, .coverage = total_counters(journals)};
  blame_refusals(journals, report.program.interrupted);
  Symbols symbols;
  for (Journal& process : journals) {
    if (process.used_cuda()) ++report.processes;
    report.options.gpus = std::max(report.options.gpus, process.gpus);
    if (process.checked_streams) report.options.checks.add(session::Check::Streams);
    report.skipped_tests += process.skipped_tests;
    report.work_outside_tests += process.work_outside_tests;
    std::vector<Entry> kept;
    for (Entry& entry : process.entries) {
      auto* finding = std::get_if<Finding>(&entry.content);
      if (finding == nullptr || !suppress(suppressions, *finding)) kept.push_back(std::move(entry));
    }
    process.entries = std::move(kept);
    for (Entry& entry : process.entries) {
      auto* finding = std::get_if<Finding>(&entry.content);
      if (finding == nullptr) continue;
      locate(*finding, symbols);
      if (process.rank) finding->rank = process.rank;
      if (entry.survivable && finding->severity == Severity::Note) {
        finding->notes.emplace_back("the program went on, so this is not counted as an error");
      }
    }
    excuse_aftermath(process);
  }
  for (const auto& repeats : group_repeats<Finding>(journals))
    report.findings.push_back(merge_repeats(repeats, options.scan != session::Scan::None));
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  for (const auto& repeats : group_repeats<Unchecked>(journals)) {
    report.unchecked.push_back(earliest_with_count(repeats));
  }
  std::ranges::stable_sort(report.unchecked, {}, &Unchecked::executed);
  std::erase_if(suppressions, [](const Suppression& each) { return each.count == 0; });
  report.suppressed = std::move(suppressions);
  report.bad_endings = bad_endings(journals, report.program);
  const bool failed = report.program.exit_status != 0 || !report.bad_endings.empty();
  if (failed && !report.program.interrupted) report.failure = first_failure(journals);
  return report;
}

}  // namespace cuwhy::report
