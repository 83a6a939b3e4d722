// Joins what a replay found with what only the program could know.
#pragma once

#include "core/finding/finding.h"

namespace cuwhy::bundle {

// Lines, tensor names and samples come from `saved`, but only for a fault and causes that were `found`
// again. A note says which of them were.
Finding join(Finding found, const Finding& saved);

}  // namespace cuwhy::bundle
