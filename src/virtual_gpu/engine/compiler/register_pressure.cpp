// ptxas may reorder and recompute most values, but not the floats that a loop carries from turn to turn.
#include "virtual_gpu/engine/compiler/register_pressure.h"

#include <algorithm>

#include "virtual_gpu/engine/compiler/register_facts.h"

namespace cuwhy::engine {
namespace {

// It may spill a few by choice.
constexpr u32 kMostSpilled = 16;
// Any block has room for these.
constexpr u32 kFewestOfInterest = 64;

// Those that are never used afterwards may not be there at all.
u32 carried_floats(const Program& program, const RegisterFacts& facts, u32 head, u32 tail) {
  SlotSet uncounted = facts.live_into(head);
  SlotSet used_afterwards(program.register_count);
  for (u32 block = head; block <= tail; ++block) {
    for_each_edge(program, block, [&](u32 target) {
      if (target > tail) used_afterwards |= facts.live_into(target);
    });
  }
  SlotSet computed(program.register_count);
  u32 registers = 0;
  for (u32 block = head; block <= tail; ++block) {
    for (const Op& op : program.ops_of(program.blocks[block])) {
      const bool is_arithmetic =
          op.opcode == Opcode::Compute && (op.type == ptx::Type::F32 || op.type == ptx::Type::F64);
      const bool computes =
          op.opcode == Opcode::Move
              ? computed.has(op.input(0))
              : !op.invariant && (is_arithmetic || (op.effect == Effect::Matrix && op.size == 0));
      // A second copy of a value needs no register.
      if (op.opcode == Opcode::Move) computed.remove(op.input(0));
      for (const Slot output : op.outputs()) {
        const bool counts = computes && uncounted.has(output) && used_afterwards.has(output);
        computes && !counts ? computed.add(output) : computed.remove(output);
        if (!counts) continue;
        uncounted.remove(output);
        registers += output.wide ? 2 : 1;
      }
    }
  }
  return registers;
}

u32 peak_in(const Program& program, size_t routine, std::span<const u8> widths) {
  const RegisterFacts facts(program, routine);
  u32 peak = 0;
  for (u32 block = program.routines[routine].entry; block < program.routines[routine].end; ++block) {
    const BasicBlock& code = program.blocks[block];
    SlotSet live = facts.live_at({block, code.end_op});
    u32 count = 0;
    for (u32 index = 0; index < widths.size(); ++index)
      count += live.has({.index = index}) ? widths[index] : 0;
    for (u32 number = code.end_op; number-- > code.first_op;) {
      const Op& op = program.ops[number];
      peak = std::max(peak, count);
      for (const Slot output : op.outputs()) {
        count -= live.has(output) ? widths[output.index] : 0;
        live.remove(output);
      }
      for (const Slot input : op.inputs()) {
        count += live.has(input) ? 0 : widths[input.index];
        live.add(input);
      }
    }
  }
  return peak;
}

}  // namespace

u32 peak_registers(const Kernel& kernel) {
  const Program& program = *kernel.program;
  if (!RegisterFacts::are_affordable(program)) return program.register_count;
  // Constants and parameters take none.
  std::vector<u8> widths(program.register_count);
  for (const Op& op : program.ops) {
    for (const Slot output : op.outputs()) widths[output.index] = output.wide ? 2 : 1;
  }
  u32 peak = 0;
  for (size_t routine = 0; routine < program.routines.size(); ++routine)
    peak = std::max(peak, peak_in(program, routine, widths));
  return peak;
}

u32 least_registers(const Kernel& kernel) {
  const Program& program = *kernel.program;
  if (program.register_count * 2 <= kFewestOfInterest || !RegisterFacts::are_affordable(program)) return 0;
  const RegisterFacts facts(program);
  u32 most = 0;
  for (u32 tail = program.routines[0].entry; tail < program.routines[0].end; ++tail) {
    for_each_edge(program, tail, [&](u32 head) {
      if (head <= tail) most = std::max(most, carried_floats(program, facts, head, tail));
    });
  }
  return most > kFewestOfInterest + kMostSpilled ? most - kMostSpilled : 0;
}

}  // namespace cuwhy::engine
