// Several vector steps as one loop over two vectors at a time, with the values between them in the
// processor's registers.
#pragma once

#include "virtual_gpu/engine/compiler/assembler.h"
#include "virtual_gpu/engine/compiler/stages.h"

namespace cuwhy::engine {

void emit_fused_loop(Assembler& code, const Stage& stage);

}  // namespace cuwhy::engine
