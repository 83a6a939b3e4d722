#include <algorithm>
#include <numeric>

#include "virtual_gpu/engine/lowering/lower.h"
#include "virtual_gpu/engine/lowering/survey.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::engine {
namespace {

void mark_invariants(KernelIr& ir, std::span<const Parameter> parameters) {
  const std::vector<Mentions> registers = survey(ir, Regions::BasicBlocks);
  std::vector<bool> invariant(registers.size());
  std::unordered_map<u32, u64> constants;
  for (const Preset& preset : ir.program.presets) {
    invariant[preset.slot.index] = !preset.differs_by_block();
    if (preset.kind == Preset::Kind::Constant) constants[preset.slot.index] = preset.value;
  }
  // nvcc reads a structure among the parameters through its address. Such a load cannot fault.
  const auto reads_parameter = [&](const Op& op) {
    if (op.opcode != Opcode::Load || op.polls || op.space == Space::Shared) return false;
    const auto address = constants.find(op.input(0).index);
    if (address == constants.end()) return false;
    const u64 first = address->second + op.offset;
    if (parameter_at(first) >= parameters.size()) return false;
    const auto [start, size] = parameters[parameter_at(first)];
    const u64 offset = parameter_offset_at(first) - start;
    return offset < size && op.size <= size - offset && first % op.size == 0;
  };
  for (Op& op : ir.program.ops) {
    op.invariant =
        (op.is_lanewise() || reads_parameter(op)) &&
        std::ranges::all_of(op.inputs(), [&](Slot slot) -> bool { return invariant[slot.index]; }) &&
        std::ranges::all_of(op.outputs(), [&](Slot slot) { return registers[slot.index].definitions == 1; });
    for (const Slot output : op.outputs()) invariant[output.index] = op.invariant;
  }
}

}  // namespace

void find_invariants(KernelIr& ir, std::span<const Parameter> parameters) {
  mark_invariants(ir, parameters);
  Program& program = ir.program;
  std::vector<u32> order(program.ops.size());
  std::iota(order.begin(), order.end(), 0);
  for (BasicBlock& block : program.blocks) {
    const auto varying = std::stable_partition(order.begin() + block.first_op, order.begin() + block.end_op,
                                               [&](u32 op) { return program.ops[op].invariant; });
    block.first_varying_op = varying - order.begin();
  }
  ir.keep_ops(order);
}

}  // namespace cuwhy::engine
