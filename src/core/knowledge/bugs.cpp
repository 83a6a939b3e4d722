#include "core/knowledge/bugs.h"

#include <algorithm>

namespace cuwhy::knowledge {
namespace {

// The least that holds of any of the ranges.
Affected judge(const Row& ranges, const Versions& versions) {
  Affected least = Affected::Yes;
  for (const auto& [name, range] : ranges.values) {
    const auto found = versions.find(name);
    if (found == versions.end()) {
      least = Affected::Unknown;
    } else if (!is_within(found->second, range.front())) {
      return Affected::No;
    }
  }
  return least;
}

}  // namespace

const std::vector<KnownBug>& known_bugs() {
  static const std::vector<KnownBug> bugs = [] {
    const Row file = read_file("bugs");
    std::vector<KnownBug> all;
    for (const Row& row : file.rows("bug")) {
      all.push_back({row.text("id"), row.text("summary"), row.text("advice"), row.text("source"),
                     row.flag("warn"), row});
    }
    return all;
  }();
  return bugs;
}

Affected is_affected(const Row& row, const Versions& versions) {
  if (judge(row.row("where"), versions) == Affected::No) return Affected::No;
  return judge(row.row("affects"), versions);
}

std::vector<const KnownBug*> bad_releases(const Versions& versions) {
  std::vector<const KnownBug*> found;
  for (const KnownBug& bug : known_bugs()) {
    const Affected least =
        std::min(judge(bug.row.row("affects"), versions), judge(bug.row.row("where"), versions));
    if (bug.warn && least == Affected::Yes) found.push_back(&bug);
  }
  return found;
}

}  // namespace cuwhy::knowledge
