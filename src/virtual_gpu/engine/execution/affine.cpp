#include "virtual_gpu/engine/execution/affine.h"

#include <optional>

namespace cuwhy::engine {
namespace {

Affine sum(const Affine& a, const Affine& b) {
  return {a.base + b.base, a.per_lane + b.per_lane, a.per_warp + b.per_warp};
}

Affine scaled(const Affine& a, u64 factor) {
  return {a.base * factor, static_cast<i64>(a.per_lane * factor), static_cast<i64>(a.per_warp * factor)};
}

bool multiply(const Affine& a, const Affine& b, Affine& result) {
  if (!a.uniform() && !b.uniform()) return false;
  result = b.uniform() ? scaled(a, b.base) : scaled(b, a.base);
  return true;
}

// Cuts a result to the register's width.
bool fit(Affine& value, bool wide) {
  if (!wide) {
    value = {static_cast<u32>(value.base), static_cast<i32>(value.per_lane),
             static_cast<i32>(value.per_warp)};
    return true;
  }
  const auto small = [](i64 stride) {
    return stride > -Affine::kLargestStride && stride < Affine::kLargestStride;
  };
  return small(value.per_lane) && small(value.per_warp);
}

// The rules that depend on a value's magnitude hold only where it does not wrap between two lanes.
class Rules {
 public:
  Rules(ptx::Type type, const ActiveLanes& active)
      : active_(active),
        all_ones_(~u64{0} >> (64 - bits_of(type))),
        sign_(is_signed(type) ? all_ones_ / 2 + 1 : 0) {}

  // Signed values are offset by the sign bit, so that one unsigned order serves both.
  struct Bounds {
    u64 low;
    u64 high;
    i64 low_reach;
  };

  std::optional<Bounds> bounds(const Affine& value) const {
    const Reach reach = reach_of(value, active_);
    const u64 low = ((value.base + reach.low) & all_ones_) ^ sign_;
    const u64 span = reach.high - reach.low;
    if (span > all_ones_ - low) return std::nullopt;
    return Bounds{low, low + span, reach.low};
  }

  bool widen(const Affine& value, Affine& result) const {
    const auto range = bounds(value);
    if (range) result = {range->low - sign_ - range->low_reach, value.per_lane, value.per_warp};
    return range.has_value();
  }

  // Where a < b, or a <= b, is the same in all lanes.
  std::optional<bool> less(const Affine& a, const Affine& b, bool or_equal) const {
    const auto left = bounds(a);
    const auto right = bounds(b);
    if (!left || !right) return std::nullopt;
    if (or_equal ? left->high <= right->low : left->high < right->low) return true;
    if (or_equal ? left->low > right->high : left->low >= right->high) return false;
    return std::nullopt;
  }

  std::optional<bool> equal(const Affine& a, const Affine& b) const {
    if (a == b) return true;
    const auto range = bounds(sum(a, scaled(b, -1)));
    if (range && (range->low > sign_ || range->high < sign_)) return false;
    return std::nullopt;
  }

  // Strides that are multiples of the divisor go to the quotient. The others must stay within one period.
  bool divide(const Affine& value, u64 divisor, Affine& quotient, Affine& remainder) const {
    const auto range = bounds(value);
    if (!range || range->low < sign_ || divisor == 0 || divisor > all_ones_ / 2) return false;
    const auto period = static_cast<i64>(divisor);
    const bool lanes_divide = value.per_lane % period == 0;
    const bool warps_divide = value.per_warp % period == 0;
    quotient = {0, lanes_divide ? value.per_lane / period : 0, warps_divide ? value.per_warp / period : 0};
    remainder = {0, lanes_divide ? 0 : value.per_lane, warps_divide ? 0 : value.per_warp};
    const u64 lowest = range->low - sign_;
    const Reach rest = reach_of(remainder, active_);
    if (lowest % divisor + (rest.high - rest.low) >= divisor) return false;
    quotient.base = lowest / divisor - reach_of(quotient, active_).low;
    remainder.base = lowest % divisor - rest.low;
    return true;
  }

  // The bits that differ between lanes; all if unknown.
  u64 varying_bits(const Affine& value) const {
    const auto range = bounds(value);
    if (!range) return all_ones_;
    const u64 top = range->low == range->high ? 0 : ~u64{0} >> std::countl_zero(range->low ^ range->high);
    const u64 strides = value.per_lane | value.per_warp;
    return top & -(strides & -strides);
  }

  // A mask that leaves the varying bits alone, or covers them all, only changes the base.
  bool combine_bits(const Affine& value, u64 mask, bool is_or, Affine& result) const {
    const u64 varying = varying_bits(value);
    const u64 sample = value.at(active_.first_lane());
    const u64 combined = is_or ? sample | mask : sample & mask;
    const u64 kept = is_or ? ~mask & varying : mask & varying;
    if (kept == varying) {
      result = {value.base + (combined - sample), value.per_lane, value.per_warp};
    } else if (kept == 0) {
      result = {combined};
    } else {
      return !is_or && keep_low_or_high_bits(value, mask & all_ones_, result);
    }
    return true;
  }

 private:
  bool keep_low_or_high_bits(const Affine& value, u64 mask, Affine& result) const {
    Affine other;
    if (std::has_single_bit(mask + 1)) return divide(value, mask + 1, other, result);
    const u64 period = (~mask & all_ones_) + 1;
    if (!std::has_single_bit(period) || !divide(value, period, result, other)) return false;
    result = scaled(result, period);
    return true;
  }

  const ActiveLanes& active_;
  u64 all_ones_;
  u64 sign_;
};

bool decide(std::optional<bool> outcome, bool expected, Affine& result) {
  if (outcome) result = {*outcome == expected ? ~0U : 0U};
  return outcome.has_value();
}

bool apply_by_magnitude(const Op& op, const Affine& a, const Affine& b, const ActiveLanes& active,
                        Affine& result) {
  const Rules rules(op.type, active);
  Affine other;
  switch (op.opcode) {
    case Opcode::Widen:
      return rules.widen(a, result);
    case Opcode::MultiplyWide:
      return rules.widen(a, result) && rules.widen(b, other) && multiply(result, other, result);
    case Opcode::Divide:
      return b.uniform() && rules.divide(a, b.base, result, other);
    case Opcode::Remainder:
      return b.uniform() && rules.divide(a, b.base, other, result);
    case Opcode::ShiftRight:
      return b.uniform() && b.base < bits_of(op.type) && rules.divide(a, u64{1} << b.base, result, other);
    case Opcode::And:
    case Opcode::Or:
      if (!a.uniform() && !b.uniform()) return false;
      return rules.combine_bits(b.uniform() ? a : b, b.uniform() ? b.base : a.base, op.opcode == Opcode::Or,
                                result);
    case Opcode::Minimum:
    case Opcode::Maximum: {
      const auto a_is_less = rules.less(a, b, true);
      if (a_is_less) result = *a_is_less == (op.opcode == Opcode::Minimum) ? a : b;
      return a_is_less.has_value();
    }
    case Opcode::Equal:
    case Opcode::NotEqual:
      return decide(rules.equal(a, b), op.opcode == Opcode::Equal, result);
    case Opcode::Less:
    case Opcode::LessEqual:
      return decide(rules.less(a, b, op.opcode == Opcode::LessEqual), true, result);
    default:
      return false;
  }
}

bool apply_unfitted(const Op& op, const Affine* const* inputs, const ActiveLanes& active, Affine& result) {
  const Affine& a = *inputs[0];
  switch (op.opcode) {
    case Opcode::Move:
    case Opcode::Narrow:
      result = a;
      return true;
    case Opcode::Select:
      result = inputs[2]->base != 0 ? a : *inputs[1];
      return inputs[2]->uniform();
    case Opcode::Add:
      result = sum(a, *inputs[1]);
      return true;
    case Opcode::Subtract:
      result = sum(a, scaled(*inputs[1], -1));
      return true;
    case Opcode::Negate:
      result = scaled(a, -1);
      return true;
    case Opcode::Not:
      result = sum(scaled(a, -1), {~u64{0}});
      return true;
    case Opcode::Multiply:
      return multiply(a, *inputs[1], result);
    case Opcode::MultiplyAdd:
      if (!multiply(a, *inputs[1], result) || !fit(result, op.output().wide)) return false;
      result = sum(result, *inputs[2]);
      return true;
    case Opcode::ShiftLeft:
      if (!inputs[1]->uniform() || inputs[1]->base >= bits_of(op.type)) return false;
      result = scaled(a, u64{1} << inputs[1]->base);
      return true;
    default:
      return apply_by_magnitude(op, a, *inputs[op.input_count > 1 ? 1 : 0], active, result);
  }
}

}  // namespace

bool apply_affine(const Op& op, const Affine* const* inputs, const ActiveLanes& active, Affine& result) {
  return size_of(op.type) >= 4 && apply_unfitted(op, inputs, active, result) && fit(result, op.output().wide);
}

}  // namespace cuwhy::engine
