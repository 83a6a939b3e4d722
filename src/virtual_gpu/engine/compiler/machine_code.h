// A trace as x86-64 code with AVX2 or AVX-512.
#pragma once

#include <memory>

#include "virtual_gpu/engine/compiler/code_pages.h"
#include "virtual_gpu/engine/compiler/trace.h"

namespace cuwhy::engine {

// False if the trace does not fit the block, which is then unchanged. `cells` has room for each scalar step.
using TraceFunction = bool (*)(Block* block, Register* registers, u8* storage, u64* cells, u64 epoch);

// For blocks with registers laid out as these are. The code starts with a TraceFunction. Null if it cannot be
// had.
std::unique_ptr<CodePages> assemble(const Trace& trace, const Registers& layout);

// How often the assembler refused an instruction. The interpreter then does the work, so only this shows it.
u64 assembler_refusals();

}  // namespace cuwhy::engine
