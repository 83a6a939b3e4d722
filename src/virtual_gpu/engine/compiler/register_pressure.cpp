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

u32 carried_floats(const Program& program, const RegisterFacts& facts, u32 head, u32 tail) {
  SlotSet uncounted = facts.live_into(head);
  u32 registers = 0;
  for (u32 block = head; block <= tail; ++block) {
    for (const Op& op : program.ops_of(program.blocks[block])) {
      if (op.opcode != Opcode::Compute || op.invariant ||
          (op.type != ptx::Type::F32 && op.type != ptx::Type::F64) || !uncounted.has(op.output()))
        continue;
      uncounted.remove(op.output());
      registers += op.output().wide ? 2 : 1;
    }
  }
  return registers;
}

}  // namespace

u32 least_registers(const Kernel& kernel) {
  const Program& program = *kernel.program;
  // Under any bound, ptxas spills whatever does not fit.
  if (kernel.has_register_limit || kernel.max_threads != 0 || kernel.required_block[0] != 0 ||
      program.register_count * 2 <= kFewestOfInterest || !RegisterFacts::are_affordable(program))
    return 0;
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
