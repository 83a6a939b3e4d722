// Memory that a launch only reads can have no race, and needs no history. This tells it from the rest before
// the launch starts.
#pragma once

#include <optional>
#include <vector>

#include "virtual_gpu/engine/launch.h"

namespace cuwhy::checks {

// The allocations, by their first addresses, that the pointers of the kernel's stores come from. Nothing if
// a pointer is itself loaded from memory, and so might lead anywhere.
std::optional<std::vector<u64>> likely_outputs(const engine::LaunchConfig& config);

}  // namespace cuwhy::checks
