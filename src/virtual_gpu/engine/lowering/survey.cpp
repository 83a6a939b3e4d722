#include "virtual_gpu/engine/lowering/survey.h"

namespace cuwhy::engine {
namespace {

std::vector<bool> chain_starts(const Program& program) {
  std::vector<bool> starts(program.blocks.size());
  for (const Routine& routine : program.routines) starts[routine.entry] = true;
  for (u32 from = 0; from < program.blocks.size(); ++from) {
    for_each_edge(program, from, [&](u32 target) {
      if (target != from + 1) starts[target] = true;
    });
  }
  return starts;
}

}  // namespace

std::vector<Mentions> survey(const KernelIr& ir, Regions regions) {
  const Program& program = ir.program;
  std::vector<Mentions> registers(ir.register_count);
  for (const Preset& preset : program.presets)
    registers[preset.slot.index] = {.escapes = true, .preset = true};
  const std::vector<bool> starts =
      regions == Regions::Chains ? chain_starts(program) : std::vector(program.blocks.size(), true);
  for (u32 number = 0, region = 0; number < program.blocks.size(); ++number) {
    if (starts[number]) region = number;
    const auto mention = [&](Slot slot, u32 op, bool defines) {
      Mentions& known = registers[slot.index];
      if (known.home == BasicBlock::kNone && defines) known.home = region;
      known.escapes |= known.home != region;
      known.last_op = op;
      ++(defines ? known.definitions : known.uses);
    };
    const BasicBlock& block = program.blocks[number];
    mention(block.members, block.first_op, false);
    for (const Op& op : program.ops_of(block)) {
      for (const Slot input : op.inputs()) mention(input, program.number_of(op), false);
      for (const Slot output : op.outputs()) mention(output, program.number_of(op), true);
    }
    mention(block.condition, block.end_op, false);
  }
  return registers;
}

}  // namespace cuwhy::engine
