// Finds what a kernel's bad address was meant for, in any memory space.
#pragma once

#include "core/finding/finding.h"
#include "virtual_gpu/checks/placement.h"
#include "virtual_gpu/engine/launch.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::checks {

u64 shared_size(const engine::LaunchConfig& config, const engine::Array& array);

// The shared array that a generic address belongs with.
std::optional<Object> shared_object(const engine::LaunchConfig& config, u64 address);

// `base` is the pointer that the address was computed from, where that is known.
Finding describe_access(const std::string& actor, const engine::LaunchConfig& config,
                        const engine::Fault& fault, std::optional<u64> base = {});

}  // namespace cuwhy::checks
