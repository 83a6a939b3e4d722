#pragma once

#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine {

// Watches a block execute. A block without listeners pays one branch an instruction.
// A listener may throw a Fault.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void before(Block& block, const Op& op) = 0;
  virtual void after(Block& /*block*/, const Op& /*op*/) {}
  virtual void before_branch(Block& block, const BasicBlock& from) = 0;
};

}  // namespace cuwhy::engine
