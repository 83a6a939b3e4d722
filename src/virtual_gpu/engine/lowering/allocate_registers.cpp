#include <algorithm>

#include "virtual_gpu/engine/lowering/lower.h"
#include "virtual_gpu/engine/lowering/survey.h"

namespace cuwhy::engine {
namespace {

class Allocator {
 public:
  explicit Allocator(KernelIr& ir)
      : program_(ir.program),
        registers_(survey(ir, Regions::BasicBlocks)),
        slots_(registers_.size()),
        call_depth_(ir.call_depth().index) {}

  void run() {
    // What is computed once in a launch is then kept as a preset is.
    for (const Op& op : program_.ops) {
      if (!op.invariant) continue;
      for (const Slot output : op.outputs()) registers_[output.index] = {.escapes = true, .preset = true};
    }
    program_.register_count = 1;
    for (Routine& routine : program_.routines) allocate(routine);
    std::erase_if(program_.presets, [this](const Preset& preset) { return slots_[preset.slot.index] == 0; });
    for (Preset& preset : program_.presets) preset.slot.index = slots_[preset.slot.index];
    std::stable_partition(program_.presets.begin(), program_.presets.end(),
                          [](const Preset& preset) { return !preset.differs_by_block(); });
  }

 private:
  // Registers that live within one basic block share a few slots, which then stay in the cache.
  void place(Slot& slot, Routine& routine) {
    if (slot.index == 0) return;
    const Mentions& known = registers_[slot.index];
    u32& own = slots_[slot.index];
    auto& spare = spare_[slot.wide];
    if (own == 0 && !known.escapes && !spare.empty()) {
      own = spare.back();
      spare.pop_back();
    } else if (own == 0) {
      own = program_.register_count++;
      if (known.escapes && !known.preset && slot.index != call_depth_)
        routine.registers.push_back({.index = own, .wide = slot.wide});
    }
    slot = {.index = own, .wide = slot.wide, .transient = !known.escapes};
  }

  void release_after(std::span<const Slot> slots, u32 op) {
    for (const Slot slot : slots) {
      Mentions& known = registers_[slot.index];
      if (known.escapes || known.last_op != op) continue;
      spare_[slot.wide].push_back(slots_[slot.index]);
      known.last_op = BasicBlock::kNone;
    }
  }

  void allocate(const Op& op, Routine& routine) {
    const u32 number = program_.number_of(op);
    before_.assign(op.slots, op.slots + op.output_count + op.input_count);
    for (Slot& input : op.inputs()) place(input, routine);
    // A lanewise op may write over an input.
    if (op.is_lanewise()) release_after(std::span(before_).subspan(1), number);
    for (Slot& output : op.outputs()) place(output, routine);
    release_after(before_, number);
  }

  void allocate(Routine& routine) {
    for (BasicBlock& block : std::span(program_.blocks).subspan(routine.entry, routine.end - routine.entry)) {
      place(block.members, routine);
      for (const Op& op : program_.ops_of(block)) allocate(op, routine);
      const Slot condition = block.condition;
      place(block.condition, routine);
      release_after({&condition, 1}, block.end_op);
    }
  }

  Program& program_;
  std::vector<Mentions> registers_;
  std::vector<u32> slots_;  // By register; 0 until it has one.
  u32 call_depth_;
  std::array<std::vector<u32>, 2> spare_;  // By width.
  std::vector<Slot> before_;
};

}  // namespace

void allocate_registers(KernelIr& ir) { Allocator(ir).run(); }

}  // namespace cuwhy::engine
