// A program while it is being lowered: registers are virtual, and basic blocks are in the text's order.
#pragma once

#include <map>
#include <tuple>

#include "virtual_gpu/engine/lowering/variables.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine {

// Methods throw Error for what we cannot execute.
class KernelIr {
 public:
  KernelIr(const ptx::Index& module, Variables& module_variables);

  // The first of `count` consecutive registers.
  Slot new_register(bool wide, u32 count = 1);
  Slot preset(Preset::Kind kind, u64 value, ptx::Type type);
  Slot constant(u64 bits, bool wide);
  // Each thread's call depth, shifted to its place in a local address.
  Slot call_depth() const { return call_depth_; }

  u32 new_block();
  // Ops are added to this block from now on.
  void begin(u32 block);
  BasicBlock& current() { return program.blocks[current_]; }
  // The reference holds until the next op is added.
  Op& add_op(Handler handler, std::span<const Slot> outputs, std::span<const Slot> inputs, u32 position);
  std::span<Slot> slots_of(size_t op);
  // Points each op at its slots. None may be added afterwards.
  void finish_ops();
  // Leaves these ops, in this order.
  void keep_ops(const std::vector<u32>& numbers);

  u32 shared_array(const ptx::Variable& variable);
  u32 new_local_array(std::string_view name, u64 size);

  // Routines are numbered as they are first named, and lowered in that order.
  u32 routine_for(u32 function_number);
  std::vector<u32> routine_functions;

  const ptx::Index& index;
  Variables& variables;
  Program program;
  u32 register_count = 1;

 private:
  std::vector<u32> first_slots_;  // By op.
  u32 current_ = 0;
  Slot call_depth_;
  std::map<std::tuple<u64, Preset::Kind, ptx::Type>, Slot> presets_;
  std::unordered_map<u32, u32> routines_;
  std::map<const void*, u32> shared_arrays_;
};

}  // namespace cuwhy::engine
