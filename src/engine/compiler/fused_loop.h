// Several vector steps as one loop over eight lanes at a time, with the values between them in the
// processor's registers.
#pragma once

#include "engine/compiler/assembler.h"
#include "engine/compiler/register_facts.h"

namespace cuwhy::engine {

bool can_fuse(const VectorStep& step);

// The steps are for the same warps. `needed` are the slots whose lanes are read after the loop.
void emit_fused_loop(Assembler& code, std::span<const VectorStep> steps, const SlotSet& needed);

}  // namespace cuwhy::engine
