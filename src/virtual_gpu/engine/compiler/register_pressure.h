#pragma once

#include "virtual_gpu/engine/module.h"

namespace cuwhy::engine {

// How many registers a thread takes at the least, by the kernel's PTX alone. 0 if that tells nothing.
u32 least_registers(const Kernel& kernel);

}  // namespace cuwhy::engine
