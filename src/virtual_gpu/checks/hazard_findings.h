// From what the init and race checks saw to findings.
#pragma once

#include <optional>
#include <vector>

#include "core/finding/finding.h"
#include "virtual_gpu/checks/hazard.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::checks {

// One for each kind and pair of source lines, causes before what they may cause.
std::vector<Finding> describe_hazards(const engine::LaunchConfig& config, const Hazards& hazards);

// `offset` is in the origin, if the value was read from there.
Finding describe_unwritten(std::string message, const Origin& origin, std::optional<u64> offset);

}  // namespace cuwhy::checks
