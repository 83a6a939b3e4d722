// The values of constants, parameters and special registers.
#pragma once

#include "virtual_gpu/engine/execution/registers.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::engine {

// All lanes of the block must be active.
void set_launch_preset(const Preset& preset, const LaunchConfig& config, Registers& registers);
u64 block_preset(const Preset& preset, const LaunchConfig& config, u64 block);

}  // namespace cuwhy::engine
