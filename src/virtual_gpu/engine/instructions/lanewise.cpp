#include "virtual_gpu/engine/instructions/lanewise.h"

#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/execution/float_mode.h"

namespace cuwhy::engine {
namespace {

template <u32 Arity>
[[gnu::noinline]] void run_uniform(Block& block, const Op& op) {
  std::array<u64, Arity> scalars;
#pragma GCC unroll 4
  for (u32 input = 0; input < Arity; ++input)
    scalars[input] = block.registers[op.slots[1 + input]].value.base;
  block.registers.write_uniform(op.output(), op.function->scalar(scalars.data()));
}

// The inputs are filled.
template <u32 Arity>
[[gnu::always_inline]] inline void run_loop(const Registers& registers, const Op& op, void* result) {
  const auto input = [&](u32 number) {
    return number < Arity ? registers.filled_lanes(op.slots[1 + number]) : nullptr;
  };
  op.function->loops[static_cast<size_t>(registers.unit())](
      result, input(0), input(1), input(2), input(3),
      {registers.active.first_warp, registers.active.end_warp});
}

template <u32 Arity>
[[gnu::noinline]] void run_vector(Block& block, const Op& op) {
  Registers& registers = block.registers;
#pragma GCC unroll 4
  for (u32 input = 0; input < Arity; ++input) registers.lanes(op.slots[1 + input]);
  if (registers.active.dense || registers.may_overwrite(op.output())) {
    return run_loop<Arity>(registers, op, registers.lanes_to_write(op.output()));
  }
  run_loop<Arity>(registers, op, registers.scratch());
  registers.write_scratch(op.output());
}

template <u32 Arity>
[[gnu::noinline]] void run_affine(Block& block, const Op& op) {
  std::array<const Affine*, Arity> values;
#pragma GCC unroll 4
  for (u32 input = 0; input < Arity; ++input) values[input] = &block.registers[op.slots[1 + input]].value;
  Affine result;
  if (op.opcode == Opcode::Compute || !apply_affine(op, values.data(), block.active(), result)) {
    return run_vector<Arity>(block, op);
  }
  block.registers.write(op.output(), result);
}

// Every path ends in a jump, so that the commonest needs no stack frame.
template <u32 Arity>
void run_lanewise(Block& block, const Op& op) {
  Registers& registers = block.registers;
  u32 shape = kUniform;
  bool filled = true;
#pragma GCC unroll 4
  for (u32 input = 0; input < Arity; ++input) {
    const Register& held = registers[op.slots[1 + input]];
    shape |= held.shape;
    filled &= held.filled;
  }
  if (shape == kUniform) return run_uniform<Arity>(block, op);
  if (shape == kAffine) return run_affine<Arity>(block, op);
  if (!filled || !registers.may_overwrite(op.output())) return run_vector<Arity>(block, op);
  run_loop<Arity>(registers, op, registers.become_vector(op.output()));
}

void run_move(Block& block, const Op& op) {
  Registers& registers = block.registers;
  if (const Register& source = registers[op.input(0)]; source.shape != kVector)
    return registers.write(op.output(), source.value);
  if (!registers.active.dense && !registers.may_overwrite(op.output()))
    return registers.write_active(op.output(), registers.filled_lanes(op.input(0)));
  run_loop<1>(registers, op, registers.lanes_to_write(op.output()));
}

// Kernels divide by multiplying and shifting. The steps are not affine, but the quotient mostly is.
void run_division(Block& block, const Op& op) {
  run_lanewise<2>(block, op);
  if (size_of(op.type) >= 4) block.registers.recognize(op.output());
}

template <u32 Arity>
void run_in_float_mode(Block& block, const Op& op) {
  const FloatMode mode(op.float_mode);
  run_lanewise<Arity>(block, op);
}

}  // namespace

Handler lanewise_handler(u32 arity, Opcode opcode, bool sets_float_mode) {
  if (opcode == Opcode::Move) return run_move;
  if (divides(opcode)) return run_division;
  constexpr std::array<Handler, 4> kPlain = {run_lanewise<1>, run_lanewise<2>, run_lanewise<3>,
                                             run_lanewise<4>};
  constexpr std::array<Handler, 3> kInMode = {run_in_float_mode<1>, run_in_float_mode<2>,
                                              run_in_float_mode<3>};
  return sets_float_mode ? kInMode.at(arity - 1) : kPlain.at(arity - 1);
}

}  // namespace cuwhy::engine
