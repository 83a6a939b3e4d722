// For what has bounds but no addresses: surfaces and tensor memory.
#pragma once

#include "virtual_gpu/engine/execution/block.h"

namespace cuwhy::engine {

// `where` follows "read" or "wrote".
[[noreturn]] inline void fail_outside(const Block& block, const Op& op, AccessKind kind, u32 lane, u32 size,
                                      std::string where) {
  Fault fault = block.fault_at(op, Fault::Kind::BadOperand, lane);
  fault.access = kind;
  fault.size = size;
  fault.text = std::move(where);
  throw fault;
}

}  // namespace cuwhy::engine
