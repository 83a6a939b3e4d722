#include "virtual_gpu/engine/compiler/primitive_code.h"

#include "virtual_gpu/engine/compiler/lane_flags.h"
#include "virtual_gpu/engine/instructions/approximations.h"

namespace cuwhy::engine {
namespace {

constexpr u32 kSignBit = 0x80000000;

class PrimitiveCode {
 public:
  PrimitiveCode(Assembler& code, const Vector& result, std::span<const Vector> inputs)
      : code(code), result(result), a(inputs[0]), b(inputs[1 % inputs.size()]), c(inputs.back()) {}

  void emit_for_bits(Primitive primitive) const {
    using enum Primitive;
    // clang-format off
    switch (primitive) {
      case Add: return code.vpaddd(result, a, b);
      case Subtract: return code.vpsubd(result, a, b);
      case Multiply: return code.vpmulld(result, a, b);
      case MultiplyAdd: code.vpmulld(result, a, b); return code.vpaddd(result, result, c);
      case MultiplyHigh: return multiply_high();
      case And: return code.vandps(result, a, b);
      case Or: return code.vorps(result, a, b);
      case Xor: return code.vxorps(result, a, b);
      case Not: return invert(a);
      // These clamp the count as PTX does.
      case ShiftLeft: return code.vpsllvd(result, a, b);
      case ShiftRight: return code.vpsrlvd(result, a, b);
      case SignedShiftRight: return code.vpsravd(result, a, b);
      case Minimum: return code.vpminud(result, a, b);
      case SignedMinimum: return code.vpminsd(result, a, b);
      case Maximum: return code.vpmaxud(result, a, b);
      case SignedMaximum: return code.vpmaxsd(result, a, b);
      case Equal: return equal(a, b);
      case NotEqual: equal(a, b); return invert(result);
      case Less: at_most(b, a); return invert(result);
      case SignedLess: return greater(b, a);
      case LessEqual: return at_most(a, b);
      case SignedLessEqual: greater(a, b); return invert(result);
      case Select: return LaneFlags::of_predicate(code, c).choose(result, a, b);
      case WithSignOfFirst: return copy_sign();
      case HighHalf: return code.vpsrld(result, a, 16);
      case JoinHalves: return join_halves();
      case FromBfloat: return code.vpslld(result, a, 16);
      default: return code.vmovaps(result, a);
    }
    // clang-format on
  }

  void emit_for_floats(Primitive primitive) const {
    using enum Primitive;
    // clang-format off
    switch (primitive) {
      case FloatEqual: return compare(FloatTest::Equal);
      case FloatNotEqual: return compare(FloatTest::NotEqual);
      case FloatLess: return compare(FloatTest::Less);
      case FloatLessEqual: return compare(FloatTest::LessEqual);
      case NotLess: return compare(FloatTest::NotLess);
      case NotLessEqual: return compare(FloatTest::NotLessEqual);
      case OrderedUnequal: return compare(FloatTest::OrderedUnequal);
      case UnorderedEqual: return compare(FloatTest::UnorderedEqual);
      case Ordered: return compare(FloatTest::Ordered);
      case Unordered: return compare(FloatTest::Unordered);
      case Saturate: return bound(result, 0, 1);
      case ToHalf: return to_half();
      case ToBfloat: return to_bfloat();
      case Sum: return code.vaddps(result, a, b);
      case Difference: return code.vsubps(result, a, b);
      case Product: return code.vmulps(result, a, b);
      case Fused: code.vmovaps(result, a); return code.vfmadd213ps(result, b, c);
      case Quotient: return code.vdivps(result, a, b);
      case Reciprocal: return reciprocal_of(a);
      case Root: return code.vsqrtps(result, a);
      case ReciprocalRoot: code.vsqrtps(result, a); return reciprocal_of(result);
      case Absolute: return code.vandps(result, a, code.in_all_lanes(~kSignBit));
      case Negated: return code.vxorps(result, a, code.in_all_lanes(kSignBit));
      case Smaller: code.vminps(result, a, b); code.vorps(other, a, b); return settle_extreme();
      case Larger: code.vmaxps(result, a, b); code.vandps(other, a, b); return settle_extreme();
      case FromHalf: return from_half();
      case FusedDownToWhole: return fused_down_to_whole();
      default: return flushed_exp2();
    }
    // clang-format on
  }

 private:
  void invert(const Vector& value) const { code.vxorps(result, value, code.in_all_lanes(~0U)); }

  void equal(const Vector& left, const Vector& right) const {
    LaneFlags::of_equal(code, result, left, right).spread();
  }

  void greater(const Vector& left, const Vector& right) const {
    LaneFlags::of_greater(code, result, left, right).spread();
  }

  void compare(FloatTest test) const { LaneFlags::of_floats(code, result, a, test, b).spread(); }

  void at_most(const Vector& left, const Vector& right) const {
    code.vpminud(result, left, right);
    equal(result, left);
  }

  // The even lanes, then the odd ones.
  void multiply_high() const {
    code.vpmuludq(result, a, b);
    code.vpsrlq(result, result, 32);
    code.vpsrlq(scratch, a, 32);
    code.vpsrlq(other, b, 32);
    code.vpmuludq(scratch, scratch, other);
    code.vandps(scratch, scratch, code.in_all_lanes(~u64{0} << 32));
    code.vorps(result, result, scratch);
  }

  void join_halves() const {
    code.vandps(scratch, a, code.in_all_lanes(0xFFFFU));
    code.vpslld(result, b, 16);
    code.vorps(result, result, scratch);
  }

  // Where 16 bits for each lane lie side by side.
  Xbyak::Xmm packed_result() const {
    return code.has_avx512 ? Xbyak::Xmm(Xbyak::Operand::YMM, result.getIdx()) : Xbyak::Xmm(result.getIdx());
  }

  void from_half() const {
    if (code.has_avx512) {
      code.vpmovdw(packed_result(), a);
    } else {
      code.vandps(result, a, code.in_all_lanes(0xFFFFU));
      code.vpackusdw(result, result, result);
      code.vpermq(result, result, 0x08);
    }
    code.vcvtph2ps(result, packed_result());
  }

  void to_half() const {
    constexpr u8 kToNearest = 0;
    code.vmovaps(result, a);
    make_nan_canonical(code, result);
    code.vcvtps2ph(packed_result(), result, kToNearest);
    code.vpmovzxwd(result, packed_result());
  }

  // Adding just under a half, and the last bit that is kept, rounds ties to even.
  void to_bfloat() const {
    code.vpsrld(result, a, 16);
    code.vandps(result, result, code.in_all_lanes(1U));
    code.vpaddd(result, result, code.in_all_lanes(0x7FFFU));
    code.vpaddd(result, result, a);
    LaneFlags::of_nans(code, scratch, a).choose(result, code.in_all_lanes(kCanonicalNan), result);
    code.vpsrld(result, result, 16);
  }

  // The result and `c` are whole and close, so their difference is exact, and tells whether it was rounded
  // up.
  void fused_down_to_whole() const {
    code.vmovaps(result, a);
    code.vfmadd213ps(result, b, c);
    code.vsubps(scratch, c, result);
    code.vfmadd231ps(scratch, a, b);
    LaneFlags::of_floats(code, scratch, scratch, FloatTest::Less, code.in_all_lanes(0.0F)).spread();
    code.vpaddd(result, result, scratch);
  }

  void copy_sign() const {
    code.vandps(scratch, a, code.in_all_lanes(kSignBit));
    code.vandps(result, b, code.in_all_lanes(~kSignBit));
    code.vorps(result, result, scratch);
  }

  // A NaN becomes `lowest`.
  void bound(const Vector& bounded, float lowest, float highest) const {
    code.vmaxps(bounded, a, code.in_all_lanes(lowest));
    code.vminps(bounded, bounded, code.in_all_lanes(highest));
  }

  void reciprocal_of(const Vector& value) const {
    code.vmovaps(scratch, code.in_all_lanes(1.0F));
    code.vdivps(result, scratch, value);
  }

  // x86 picks `b` on a tie and where either is NaN. `other` has the result of a tie between zeros.
  void settle_extreme() const {
    LaneFlags::of_floats(code, scratch, a, FloatTest::Equal, b).choose(result, other, result);
    LaneFlags::of_nans(code, scratch, b).choose(result, a, result);
  }

  // As `approximate_exp2`. With no subnormal results, scaling is adding to the exponent, and needs no mode.
  void flushed_exp2() const {
    constexpr u32 kLargestSubnormal = 0x007FFFFF;
    const Vector& rest = scratch;
    const Vector& whole = other;
    bound(rest, -127, 128);
    code.vaddps(whole, rest, code.in_all_lanes(kExp2Rounder));
    code.vsubps(result, whole, code.in_all_lanes(kExp2Rounder));
    code.vsubps(rest, rest, result);
    code.vpslld(whole, whole, 23);
    code.vmovaps(result, code.in_all_lanes(kExp2Series[0]));
    for (const float term : std::span(kExp2Series).subspan(1))
      code.vfmadd213ps(result, rest, code.in_all_lanes(term));
    code.vpaddd(result, result, whole);
    LaneFlags::of_greater(code, scratch, result, code.in_all_lanes(kLargestSubnormal)).spread();
    code.vandps(result, result, scratch);
    LaneFlags::of_nans(code, scratch, a).spread();
    code.vorps(result, result, scratch);
  }

  Assembler& code;
  const Vector result;
  const Vector a;
  const Vector b;
  const Vector c;
  const Vector scratch = code.first_scratch;
  const Vector other = code.second_scratch;
};

}  // namespace

void emit_primitive(Assembler& code, Primitive primitive, const Vector& result,
                    std::span<const Vector> inputs) {
  const PrimitiveCode emitter(code, result, inputs);
  if (reads_floats(primitive)) return emitter.emit_for_floats(primitive);
  emitter.emit_for_bits(primitive);
}

void make_nan_canonical(Assembler& code, const Vector& value) {
  LaneFlags::of_nans(code, code.first_scratch, value).choose(value, code.in_all_lanes(kCanonicalNan), value);
}

}  // namespace cuwhy::engine
