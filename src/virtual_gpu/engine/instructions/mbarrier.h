#pragma once

#include "virtual_gpu/engine/lowering/builder.h"

namespace cuwhy::engine {

// The rest of `cp.async.mbarrier.arrive`.
void lower_arrival_of_copies(Builder& builder);

void emit_arrival(Builder& builder, const Address& mbarrier);

// Counts bytes that have arrived. `op` must release, as an mbarrier's own steps do.
void complete_bytes(Block& block, const Op& op, u64 mbarrier, u32 bytes, u32 lane);

}  // namespace cuwhy::engine
