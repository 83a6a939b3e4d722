// Which Xids belong to a crash. A kernel log spans weeks, and every GPU and process of its machine.
#pragma once

#include <vector>

#include "inspect/triage/scanner.h"

namespace cuwhy::triage {

struct SortedXids {
  std::vector<const Sighting*> relevant;
  std::vector<std::string> notes;  // Why others were set aside, and what is in doubt.
  bool stand_alone = false;        // The log shows no program's failure.
};

// `failure` is the program's first real error, or null.
SortedXids sort_xids(const Observations& seen, const Sighting* failure);

}  // namespace cuwhy::triage
