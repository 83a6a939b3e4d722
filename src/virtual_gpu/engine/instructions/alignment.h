// For instructions that move their bytes in smaller pieces than the alignment that they need.
#pragma once

#include "virtual_gpu/engine/execution/access.h"

namespace cuwhy::engine {

// Of the address `skip` bytes after the op's own.
inline void require_aligned(const Block& block, const Op& op, AccessKind kind, u32 lane, u32 alignment,
                            u64 skip = 0) {
  const u64 address = address_of(block, pattern_of(op, kind), lane) + skip;
  if (address % alignment == 0) return;
  Fault fault = block.fault_at(op, Fault::Kind::Misaligned, lane);
  fault.access = kind;
  fault.space = op.space;
  fault.address = address;
  fault.size = op.size;
  fault.alignment = alignment;
  throw fault;
}

}  // namespace cuwhy::engine
