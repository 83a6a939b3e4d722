#include "virtual_gpu/engine/compiler/scalar_plan.h"

#include <algorithm>

#include "virtual_gpu/engine/execution/float_mode.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

using Kind = Arithmetic::Kind;

constexpr bool kNarrow = false;

u64 evaluate(Kind kind, u64 a, u64 b) {
  const std::array<u64, 9> results = {a + b, a - b,       a * b,        a & b,        a | b,
                                      a ^ b, a >> b % 64, truth(a < b), truth(a == b)};
  return results.at(static_cast<size_t>(kind));
}

bool changes_nothing(Kind kind, u64 operand) {
  if (kind == Kind::Multiply) return operand == 1;
  return operand == 0 && (kind == Kind::Add || kind == Kind::Subtract || kind == Kind::Xor);
}

u64 all_ones_of(ptx::Type type) { return ~u64{0} >> (64 - bits_of(type)); }
u64 sign_of(ptx::Type type) { return is_signed(type) ? all_ones_of(type) / 2 + 1 : 0; }

}  // namespace

u64 call_function(const Op* op, const u64* inputs) {
  if (op->float_mode == 0) return op->function->scalar(inputs);
  const FloatMode mode(op->float_mode);
  return op->function->scalar(inputs);
}

Number ScalarPlan::add(ScalarStep step, u64 sample, bool varies) {
  steps_.push_back(step);
  pinned_.push_back(false);
  return {sample, static_cast<u32>(steps_.size() - 1), varies};
}

Number ScalarPlan::refreshed(Number number) const {
  return !number.known() && pinned_[number.step] ? Number{number.sample} : number;
}

Number ScalarPlan::pin(Number number) {
  if (!refreshed(number).known()) {
    add(ExpectSample{number});
    pinned_[number.step] = true;
  }
  return {number.sample};
}

// Inputs of a narrow result have no bits above it, unless they are being narrowed by an And.
Number ScalarPlan::arithmetic(Kind kind, Number a, Number b, bool wide) {
  const u64 whole = evaluate(kind, a.sample, b.sample);
  const u64 sample = wide ? whole : static_cast<u32>(whole);
  if (a.known() && b.known()) return {sample};
  if (b.known() && changes_nothing(kind, b.sample)) return a;
  return add(Arithmetic{kind, wide, a, b}, sample, a.varies || b.varies);
}

Number ScalarPlan::call(const Op& op, std::span<const Strided> inputs) {
  CallFunction step{&op, {}};
  std::array<u64, 4> samples{};
  for (size_t input = 0; input < inputs.size(); ++input) {
    step.inputs.at(input) = inputs[input].base;
    samples.at(input) = inputs[input].base.sample;
  }
  const u64 sample = call_function(&op, samples.data());
  return std::ranges::all_of(step.inputs, &Number::known)
             ? Number{sample}
             : add(step, sample, std::ranges::any_of(step.inputs, &Number::varies));
}

// A factor of the strides must be known.
Number ScalarPlan::product(const Strided& a, const Strided& b, bool wide) {
  if (!b.uniform()) return arithmetic(Kind::Multiply, b.base, pin(a.base), wide);
  return arithmetic(Kind::Multiply, a.base, a.uniform() ? b.base : pin(b.base), wide);
}

// As `apply_affine` has it, the value must not wrap between two lanes.
ScalarPlan::Range ScalarPlan::range_of(const Strided& value, ptx::Type type, const ActiveLanes& active) {
  const Reach reach = reach_of(value.sample(), active);
  const u64 span = reach.high - reach.low;
  // Adding the sign bit flips it.
  const Number low = arithmetic(Kind::Add, value.base, {reach.low + sign_of(type)}, size_of(type) == 8);
  if (span != 0) pin(arithmetic(Kind::Below, {all_ones_of(type) - span}, low));
  return {low, span};
}

Strided ScalarPlan::widened(const Strided& value, ptx::Type type, const ActiveLanes& active) {
  const u64 added = reach_of(value.sample(), active).low + sign_of(type);
  return {arithmetic(Kind::Subtract, range_of(value, type, active).low, {added}), value.per_lane,
          value.per_warp};
}

// The comparison must come out the same in all lanes. `a <= b` is `!(b < a)`.
Number ScalarPlan::ordered(const Op& op, const Strided& a, const Strided& b, const ActiveLanes& active) {
  const bool reversed = op.opcode == Opcode::LessEqual;
  const Range left = range_of(reversed ? b : a, op.type, active);
  const Range right = range_of(reversed ? a : b, op.type, active);
  const Number in_all = arithmetic(Kind::Below, arithmetic(Kind::Add, left.low, {left.span}), right.low);
  if (left.span != 0 || right.span != 0) {
    const Number in_some = arithmetic(Kind::Below, left.low, arithmetic(Kind::Add, right.low, {right.span}));
    pin(arithmetic(Kind::Equal, in_all, in_some));
  }
  return arithmetic(Kind::Xor, in_all, {truth(reversed)});
}

std::optional<Number> ScalarPlan::base_by_arithmetic(const Op& op, std::span<const Strided> in,
                                                     const ActiveLanes& active) {
  if (size_of(op.type) < 4) return std::nullopt;
  const bool wide = op.output().wide;
  const bool uniform = std::ranges::all_of(in, &Strided::uniform);
  switch (op.opcode) {
    case Opcode::Move:
      return in[0].base;
    case Opcode::Narrow:
      return arithmetic(Kind::And, in[0].base, {~0U}, kNarrow);
    case Opcode::Widen:
      return widened(in[0], op.type, active).base;
    case Opcode::Add:
      return arithmetic(Kind::Add, in[0].base, in[1].base, wide);
    case Opcode::Subtract:
      return arithmetic(Kind::Subtract, in[0].base, in[1].base, wide);
    case Opcode::Negate:
      return arithmetic(Kind::Subtract, {0}, in[0].base, wide);
    case Opcode::Not:
      return arithmetic(Kind::Xor, in[0].base, {~u64{0}}, wide);
    case Opcode::Multiply:
      return product(in[0], in[1], wide);
    case Opcode::MultiplyAdd:
      return arithmetic(Kind::Add, product(in[0], in[1], wide), in[2].base, wide);
    case Opcode::MultiplyWide: {
      const Strided first = widened(in[0], op.type, active);
      return product(first, widened(in[1], op.type, active), wide);
    }
    case Opcode::ShiftLeft:
      if (uniform && (!in[1].base.known() || in[1].base.sample >= bits_of(op.type))) return std::nullopt;
      return arithmetic(Kind::Multiply, in[0].base, {u64{1} << pin(in[1].base).sample}, wide);
    case Opcode::Less:
    case Opcode::LessEqual:
      return ordered(op, in[0], in[1], active);
    case Opcode::Select:
      if (in[0].per_lane == in[1].per_lane && in[0].per_warp == in[1].per_warp) return call(op, in);
      return in[pin(in[2].base).sample != 0 ? 0 : 1].base;
    case Opcode::And:
    case Opcode::Or:
      if (!uniform) return std::nullopt;
      return arithmetic(op.opcode == Opcode::And ? Kind::And : Kind::Or, in[0].base, in[1].base, wide);
    case Opcode::Equal:
    case Opcode::NotEqual:
      if (!uniform) return std::nullopt;
      return arithmetic(Kind::Xor, arithmetic(Kind::Equal, in[0].base, in[1].base),
                        {truth(op.opcode == Opcode::NotEqual)});
    default:
      return std::nullopt;
  }
}

std::optional<Strided> ScalarPlan::compute(const Op& op, std::span<const Strided> inputs,
                                           const ActiveLanes& active) {
  if (std::ranges::all_of(inputs, &Strided::uniform)) {
    const auto base = base_by_arithmetic(op, inputs, active);
    return Strided{base ? *base : call(op, inputs)};
  }
  std::array<Affine, 4> samples;
  std::ranges::transform(inputs, samples.begin(), &Strided::sample);
  const std::array<const Affine*, 4> pointers = {&samples[0], &samples[1], &samples[2], &samples[3]};
  Affine result;
  if (op.opcode == Opcode::Compute || !apply_affine(op, pointers.data(), active, result)) return std::nullopt;
  auto base = base_by_arithmetic(op, inputs, active);
  if (!base) {
    const ApplyRule step{{&op, {samples[0], samples[1]}, result, active}, {inputs[0].base, inputs[1].base}};
    base = std::ranges::all_of(step.bases, &Number::known)
               ? Number{result.base}
               : add(step, result.base, std::ranges::any_of(step.bases, &Number::varies));
  }
  return Strided{*base, result.per_lane, result.per_warp};
}

// It is, if the least and the greatest dividend agree, and the sum for the greatest has 32 bits.
std::optional<Strided> ScalarPlan::shared_quotient(const HighProduct& product, Number count,
                                                   const ActiveLanes& active) {
  constexpr u64 kBits = 32;
  constexpr u64 kMost = ~0U;
  const Reach reach = reach_of(product.dividend.sample(), active);
  const u64 least = static_cast<u32>(product.dividend.base.sample + reach.low);
  if (count.sample >= kBits || least + (reach.high - reach.low) > kMost) return std::nullopt;
  const auto unshifted = [&](Number dividend, Number factor) {
    const Number high = arithmetic(Kind::ShiftRight, arithmetic(Kind::Multiply, dividend, factor), {kBits});
    return product.adds_dividend ? arithmetic(Kind::Add, high, dividend) : high;
  };
  const u64 lowest = unshifted({least}, {product.factor.sample}).sample;
  const u64 highest = unshifted({least + (reach.high - reach.low)}, {product.factor.sample}).sample;
  if (highest > kMost || lowest >> count.sample != highest >> count.sample) return std::nullopt;

  const Range range = range_of(product.dividend, ptx::Type::U32, active);
  const Number greatest = unshifted(arithmetic(Kind::Add, range.low, {range.span}), product.factor);
  const Number quotient = arithmetic(Kind::ShiftRight, unshifted(range.low, product.factor), count);
  pin(arithmetic(Kind::Below, count, {kBits}));
  pin(arithmetic(Kind::Below, {kMost}, greatest));
  pin(arithmetic(Kind::Equal, quotient, arithmetic(Kind::ShiftRight, greatest, count)));
  return Strided{quotient};
}

}  // namespace cuwhy::engine
