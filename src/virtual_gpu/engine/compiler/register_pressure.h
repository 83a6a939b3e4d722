#pragma once

#include "virtual_gpu/engine/module.h"

namespace cuwhy::engine {

// How many registers a thread takes at the least, by the kernel's PTX alone and under no bound. 0 if that
// tells nothing.
u32 least_registers(const Kernel& kernel);
// How many its PTX keeps alive at once. ptxas may take fewer or more.
u32 peak_registers(const Kernel& kernel);

}  // namespace cuwhy::engine
