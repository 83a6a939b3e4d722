#include "virtual_gpu/checks/init/propagation.h"

namespace cuwhy::checks {
namespace {

using engine::Op;
using engine::Opcode;

constexpr u64 kAll = ~u64{0};

u64 used_bits(const Op& op) { return kAll >> (64 - bits_of(op.type)); }

// One defined bit that differs decides it.
bool equality_is_open(const Op& op, const Operands& in) {
  const u64 undefined = (in.undefined[0] | in.undefined[1]) & used_bits(op);
  return undefined != 0 && ((in.values[0] ^ in.values[1]) & used_bits(op) & ~undefined) == 0;
}

// Decided if the least and the greatest values that the operands may have agree on it.
bool order_is_open(const Op& op, const Operands& in) {
  const u64 sign = is_signed(op.type) ? used_bits(op) / 2 + 1 : 0;
  const auto least = [&](u32 input) { return ((in.values[input] ^ sign) & ~in.undefined[input]) ^ sign; };
  const auto greatest = [&](u32 input) { return ((in.values[input] ^ sign) | in.undefined[input]) ^ sign; };
  return op.function->scalar(std::array{least(0), greatest(1)}.data()) !=
         op.function->scalar(std::array{greatest(0), least(1)}.data());
}

u64 selected(const Operands& in) {
  if (in.undefined[2] == 0) return in.undefined[in.values[2] != 0 ? 0 : 1];
  return in.undefined[0] | in.undefined[1] | (in.values[0] ^ in.values[1]);
}

// Runs the op with other values in the undefined bits. So no instruction needs a rule of its own, and a bit
// is blamed only if it was seen to change. It is exact for ops that only move and mask bits.
u64 probed(const Op& op, const Operands& in) {
  constexpr u32 kTrials = 6;
  const u64 actual = op.function->scalar(in.values.data());
  u64 changed = 0;
  for (u32 trial = 0; trial < kTrials; ++trial) {
    std::array<u64, 4> values = in.values;
    for (u32 input = 0; input < op.input_count; ++input) {
      // Pairs of complementary patterns. A register that is used twice gets the same one.
      const u64 pattern = trial < 2 ? 0 : scramble(op.input(input).index * kTrials + trial / 2);
      values[input] ^= (values[input] ^ (trial % 2 == 0 ? pattern : ~pattern)) & in.undefined[input];
    }
    changed |= op.function->scalar(values.data()) ^ actual;
  }
  return changed;
}

u64 by_opcode(const Op& op, const Operands& in) {
  const u64 any = in.undefined[0] | in.undefined[1] | in.undefined[2] | in.undefined[3];
  switch (op.opcode) {
    case Opcode::Move:
    case Opcode::Not:
      return any;
    case Opcode::Narrow:
      // To under 32 bits, it extends what it keeps over the rest of the register.
      return size_of(op.type) < 4 ? probed(op, in) : any;
    case Opcode::And:
      return any & (in.values[0] | in.undefined[0]) & (in.values[1] | in.undefined[1]);
    case Opcode::Or:
      return any & (~in.values[0] | in.undefined[0]) & (~in.values[1] | in.undefined[1]);
    case Opcode::Select:
      return selected(in);
    case Opcode::Equal:
    case Opcode::NotEqual:
      return equality_is_open(op, in) ? kAll : 0;
    case Opcode::Less:
    case Opcode::LessEqual:
      return order_is_open(op, in) ? kAll : 0;
    default:
      // An undefined float may be a NaN or an infinity, which no operand absorbs.
      if (op.type == ptx::Type::F32 || op.type == ptx::Type::F64) return any != 0 ? kAll : 0;
      return probed(op, in);
  }
}

}  // namespace

bool is_arithmetic(const Op& op) {
  return (op.opcode >= Opcode::Add && op.opcode <= Opcode::Remainder) || op.opcode == Opcode::Minimum ||
         op.opcode == Opcode::Maximum || (op.opcode == Opcode::Compute && is_float(op.type));
}

u64 undefined_result(const Op& op, const Operands& operands) {
  const u64 bits = by_opcode(op, operands);
  return op.output().wide ? bits : static_cast<u32>(bits);
}

}  // namespace cuwhy::checks
