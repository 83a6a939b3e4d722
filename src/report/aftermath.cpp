#include "report/aftermath.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/words.h"

namespace cuwhy::report {
namespace {

// An unwritten value can become an index, a size or a branch anywhere, but it cannot bring these about.
bool is_independent_of_values(const Finding& finding) {
  return finding.code == Code::UseAfterFree || finding.code == Code::InvalidFree ||
         finding.code == Code::StreamRace ||
         (!finding.causes.empty() && finding.causes.front().id == CauseId::WrongDevice);
}

}  // namespace

void excuse_aftermath(Journal& process) {
  std::vector<const Entry*> skipped;
  for (Entry& entry : process.entries) {
    const auto* finding = std::get_if<Finding>(&entry.content);
    if (finding == nullptr) {
      if (std::get<Unchecked>(entry.content).skipped_work) skipped.push_back(&entry);
      continue;
    }
    const auto first = std::ranges::find_if(
        skipped, [&](const Entry* earlier) { return earlier->test.empty() || earlier->test == entry.test; });
    if (first == skipped.end() || is_independent_of_values(*finding)) continue;
    const std::string place = finding->location ? " at " + place_text(*finding->location) : "";
    entry.content =
        Unchecked{.name = "what ran after " + std::get<Unchecked>((*first)->content).name,
                  .reason = fmt::format("it lacked those results, so the {}{} says nothing about the program",
                                        name_of(finding->code), place),
                  .count = finding->count};
    entry.survivable = false;
  }
}

}  // namespace cuwhy::report
