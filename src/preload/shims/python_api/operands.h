#pragma once

#include "core/support/integers.h"

namespace cuwhy {

// The tensors that this thread has viewed on the host since its last operator are the next one's operands.
// Returns a digest of their types, sizes, strides and alignments.
u64 settle_operands();

}  // namespace cuwhy
