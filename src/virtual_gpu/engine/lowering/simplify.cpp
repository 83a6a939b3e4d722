#include <algorithm>

#include "virtual_gpu/engine/lowering/lower.h"
#include "virtual_gpu/engine/lowering/survey.h"

namespace cuwhy::engine {
namespace {

// Also lays the ops out in the order of their blocks.
void drop_unused_ops(KernelIr& ir) {
  Program& program = ir.program;
  std::vector<Mentions> registers = survey(ir, Regions::BasicBlocks);
  std::vector<bool> unused(program.ops.size());
  for (size_t place = program.blocks.size(); place-- > 0;) {
    const BasicBlock& block = program.blocks[place];
    for (u32 number = block.end_op; number-- > block.first_op;) {
      const Op& op = program.ops[number];
      unused[number] = op.is_lanewise() && registers[op.output().index].uses == 0;
      for (const Slot input : op.inputs()) registers[input.index].uses -= unused[number] ? 1 : 0;
    }
  }
  std::vector<u32> kept;
  for (BasicBlock& block : program.blocks) {
    const u32 first = kept.size();
    for (u32 number = block.first_op; number < block.end_op; ++number) {
      if (!unused[number]) kept.push_back(number);
    }
    block.first_op = first;
    block.end_op = kept.size();
  }
  ir.keep_ops(kept);
}

class Writes {
 public:
  explicit Writes(const Program& program) {
    for (const Op& op : program.ops) {
      for (const Slot output : op.outputs()) writes_.emplace_back(u32{output.index}, program.number_of(op));
    }
    std::sort(writes_.begin(), writes_.end());
  }

  bool any_between(Slot slot, u32 first_op, u32 last_op) const {
    const auto next = std::lower_bound(writes_.begin(), writes_.end(), Write{u32{slot.index}, first_op});
    return next != writes_.end() && next->first == slot.index && next->second <= last_op;
  }

 private:
  using Write = std::pair<u32, u32>;  // A register and an op.

  std::vector<Write> writes_;
};

// A register that only ever holds a preset is that preset. A copy that dies in its chain is the register
// that it copies, unless that one is written in the meantime.
void propagate_copies(KernelIr& ir) {
  Program& program = ir.program;
  const std::vector<Mentions> registers = survey(ir, Regions::Chains);
  const Writes writes(program);
  std::vector<std::optional<Slot>> originals(registers.size());
  const auto replace = [&](Slot& slot) { slot = originals[slot.index].value_or(slot); };
  for (BasicBlock& block : program.blocks) {
    replace(block.members);
    for (const Op& op : program.ops_of(block)) {
      for (Slot& input : op.inputs()) replace(input);
      if (op.opcode != Opcode::Move) continue;
      const Mentions& copy = registers[op.output().index];
      const bool stays_equal =
          registers[op.input(0).index].preset ||
          (!copy.escapes && !writes.any_between(op.input(0), program.number_of(op), copy.last_op));
      if (copy.definitions == 1 && stays_equal) originals[op.output().index] = op.input(0);
    }
    replace(block.condition);
  }
}

}  // namespace

void simplify(KernelIr& ir) {
  drop_unused_ops(ir);
  propagate_copies(ir);
  drop_unused_ops(ir);
}

}  // namespace cuwhy::engine
