// Where the IR's virtual registers are written and read.
#pragma once

#include "virtual_gpu/engine/lowering/kernel_ir.h"

namespace cuwhy::engine {

struct Mentions {
  u32 definitions = 0;
  u32 uses = 0;
  u32 home = BasicBlock::kNone;  // The region that first mentions it, if that writes it.
  u32 last_op = 0;
  bool escapes = false;  // It carries a value into or out of a region.
  bool preset = false;
};

// A chain is consecutive basic blocks, of which all but the first are entered only from the one before.
enum class Regions : u8 { BasicBlocks, Chains };

// By register.
std::vector<Mentions> survey(const KernelIr& ir, Regions regions);

}  // namespace cuwhy::engine
