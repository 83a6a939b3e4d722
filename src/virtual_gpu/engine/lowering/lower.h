// From a kernel's text to the form that the engine executes.
#pragma once

#include "virtual_gpu/engine/lowering/kernel_ir.h"
#include "virtual_gpu/engine/module.h"

namespace cuwhy::engine {

Result<Kernel> lower_kernel(const ptx::Index& index, Variables& variables, u32 function_number);

// Orders the basic blocks so that preferring the earliest keeps threads together, and drops those that
// cannot be reached.
void order_blocks(KernelIr& ir);

// Drops the copies and the computations that nothing needs.
void simplify(KernelIr& ir);

// Finds the ops that are the same in every thread block, and puts them first in their basic blocks.
void find_invariants(KernelIr& ir, std::span<const Parameter> parameters);

// Gives the virtual registers their slots.
void allocate_registers(KernelIr& ir);

}  // namespace cuwhy::engine
