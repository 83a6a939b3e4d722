// From what the engine saw to findings. The caller adds the host's side: stack, operator, phase.
#pragma once

#include <variant>
#include <vector>

#include "core/finding/finding.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::checks {

// The line of a position, then the lines that it was inlined at.
std::vector<Location> source_lines(const engine::Program& program, u32 position);
// "kernel `name`"
std::string actor_of(const engine::LaunchConfig& config);
// Adds the kernel, and the fault's threads and lines.
Finding placed(Finding finding, const engine::LaunchConfig& config, const engine::Fault& fault);

// For a launch that has a `fault()`. Call it before memory changes: it may run the faulting block again.
std::variant<Finding, Unchecked> describe_fault(const engine::Launch& launch);

// Whether it is a deadlock at a warp collective, whose mask names lanes that wait elsewhere.
bool waits_for_absent_lanes(const engine::Fault& fault);

// A warning for each of the launch's `dead_reads()`.
std::vector<Finding> describe_dead_reads(const engine::Launch& launch);

bool comes_from_triton(const engine::Kernel& kernel);

}  // namespace cuwhy::checks
