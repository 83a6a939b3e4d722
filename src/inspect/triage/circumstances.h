// When and in which process a program failed, as far as the text around its error tells.
#pragma once

#include <set>

#include "inspect/triage/sighting.h"
#include "inspect/triage/timestamps.h"

namespace cuwhy::triage {

struct Circumstances {
  // From the nearest stamped lines of the program. They are the same if the error's own line has a time.
  std::optional<Timestamp> earliest;
  std::optional<Timestamp> latest;
  std::set<int> pids;
  bool is_python = false;
};

Circumstances circumstances_of(const Sighting& failure);

// Of the last line of a kernel log or journal near the end of `text`.
std::optional<Timestamp> last_timestamp(std::string_view text);

}  // namespace cuwhy::triage
