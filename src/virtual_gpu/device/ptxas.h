// Asks NVIDIA's assembler how many registers a kernel takes.
#pragma once

#include "core/support/result.h"
#include "virtual_gpu/engine/module.h"

namespace cuwhy::device {

// The error is ptxas's first complaint, or empty if there is no ptxas.
Result<u32> registers_by_ptxas(const engine::Module& module, const engine::Kernel& kernel,
                               bool is_relocatable);

}  // namespace cuwhy::device
