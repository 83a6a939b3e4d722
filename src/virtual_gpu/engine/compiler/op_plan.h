// Turns ops into the steps of a trace.
#pragma once

#include "virtual_gpu/engine/compiler/traced_registers.h"

namespace cuwhy::engine {

class OpPlan {
 public:
  OpPlan(Block& block, ScalarPlan& scalars, TracedRegisters& registers, Trace& trace)
      : block_(block), scalars_(scalars), registers_(registers), trace_(trace) {}

  // False if only the interpreter can run it here. The trace is then spoilt.
  bool add(const Op& op);

 private:
  const ActiveLanes& active() const { return registers_.audience.active; }
  std::vector<Operand> operands(std::span<const Value> values, std::span<const Slot> slots);
  std::optional<Value> fold(const Op& op, std::span<const Value> inputs) const;
  std::optional<HighProduct> start_of_division(const Op& op, std::span<const Value> inputs);
  std::optional<Value> shared_quotient(const Op& op, std::span<const Value> inputs);
  bool rounds_down_to_whole(const Op& op, std::span<const Value> inputs) const;
  bool add_lanewise(const Op& op);
  bool add_shuffle(const Op& op);
  bool add_access(const Op& op);
  void load_uniform(const Op& op, Number pointer, bool varies);

  Block& block_;
  ScalarPlan& scalars_;
  TracedRegisters& registers_;
  Trace& trace_;
  std::vector<u64> stored_windows_;  // 0 stands for global memory.
};

}  // namespace cuwhy::engine
