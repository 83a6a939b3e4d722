#include "engine/compiler/primitive_code.h"

#include "engine/instructions/approximations.h"

namespace cuwhy::engine {
namespace {

using Xbyak::Ymm;

constexpr u32 kSignBit = 0x80000000;

class PrimitiveCode {
 public:
  PrimitiveCode(Assembler& code, const Ymm& result, std::span<const Ymm> inputs)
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
      case And: return code.vpand(result, a, b);
      case Or: return code.vpor(result, a, b);
      case Xor: return code.vpxor(result, a, b);
      case Not: return invert(a);
      // These clamp the count as PTX does.
      case ShiftLeft: return code.vpsllvd(result, a, b);
      case ShiftRight: return code.vpsrlvd(result, a, b);
      case SignedShiftRight: return code.vpsravd(result, a, b);
      case Minimum: return code.vpminud(result, a, b);
      case SignedMinimum: return code.vpminsd(result, a, b);
      case Maximum: return code.vpmaxud(result, a, b);
      case SignedMaximum: return code.vpmaxsd(result, a, b);
      case Equal: return code.vpcmpeqd(result, a, b);
      case NotEqual: code.vpcmpeqd(result, a, b); return invert(result);
      case Less: at_most(b, a); return invert(result);
      case SignedLess: return code.vpcmpgtd(result, b, a);
      case LessEqual: return at_most(a, b);
      case SignedLessEqual: code.vpcmpgtd(result, a, b); return invert(result);
      case Select: return code.vblendvps(result, b, a, c);
      case WithSignOfFirst: return copy_sign();
      case HighHalf: return code.vpsrld(result, a, 16);
      case JoinHalves: code.vpslld(result, b, 16); return code.vpblendw(result, a, result, 0xAA);
      case FromBfloat: return code.vpslld(result, a, 16);
      default: return code.vmovaps(result, a);
    }
    // clang-format on
  }

  void emit_for_floats(Primitive primitive) const {
    using enum Primitive;
    // clang-format off
    switch (primitive) {
      case FloatEqual: return code.vcmpeqps(result, a, b);
      case FloatNotEqual: return code.vcmpneqps(result, a, b);
      case FloatLess: return code.vcmplt_oqps(result, a, b);
      case FloatLessEqual: return code.vcmple_oqps(result, a, b);
      case NotLess: return code.vcmpnlt_uqps(result, a, b);
      case NotLessEqual: return code.vcmpnle_uqps(result, a, b);
      case OrderedUnequal: return code.vcmpneq_oqps(result, a, b);
      case UnorderedEqual: return code.vcmpeq_uqps(result, a, b);
      case Ordered: return code.vcmpordps(result, a, b);
      case Unordered: return code.vcmpunordps(result, a, b);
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
  void invert(const Ymm& value) const { code.vpxor(result, value, code.in_all_lanes(~0U)); }

  void at_most(const Ymm& left, const Ymm& right) const {
    code.vpminud(result, left, right);
    code.vpcmpeqd(result, result, left);
  }

  // The even lanes, then the odd ones.
  void multiply_high() const {
    code.vpmuludq(result, a, b);
    code.vpsrlq(result, result, 32);
    code.vpsrlq(scratch, a, 32);
    code.vpsrlq(other, b, 32);
    code.vpmuludq(scratch, scratch, other);
    code.vpblendd(result, result, scratch, 0xAA);
  }

  void from_half() const {
    code.vpand(result, a, code.in_all_lanes(0xFFFFU));
    code.vpackusdw(result, result, result);
    code.vpermq(result, result, 0x08);
    code.vcvtph2ps(result, Xbyak::Xmm(result.getIdx()));
  }

  void to_half() const {
    constexpr u8 kToNearest = 0;
    code.vmovaps(result, a);
    make_nan_canonical(code, result);
    code.vcvtps2ph(Xbyak::Xmm(result.getIdx()), result, kToNearest);
    code.vpmovzxwd(result, Xbyak::Xmm(result.getIdx()));
  }

  // Adding just under a half, and the last bit that is kept, rounds ties to even.
  void to_bfloat() const {
    code.vpsrld(result, a, 16);
    code.vpand(result, result, code.in_all_lanes(1U));
    code.vpaddd(result, result, code.in_all_lanes(0x7FFFU));
    code.vpaddd(result, result, a);
    code.vcmpunordps(scratch, a, a);
    code.vblendvps(result, result, code.in_all_lanes(kCanonicalNan), scratch);
    code.vpsrld(result, result, 16);
  }

  // The result and `c` are whole and close, so their difference is exact, and tells whether it was rounded
  // up.
  void fused_down_to_whole() const {
    code.vmovaps(result, a);
    code.vfmadd213ps(result, b, c);
    code.vsubps(scratch, c, result);
    code.vfmadd231ps(scratch, a, b);
    code.vcmplt_oqps(scratch, scratch, code.in_all_lanes(0.0F));
    code.vpaddd(result, result, scratch);
  }

  void copy_sign() const {
    code.vandps(scratch, a, code.in_all_lanes(kSignBit));
    code.vandps(result, b, code.in_all_lanes(~kSignBit));
    code.vorps(result, result, scratch);
  }

  // A NaN becomes `lowest`.
  void bound(const Ymm& bounded, float lowest, float highest) const {
    code.vmaxps(bounded, a, code.in_all_lanes(lowest));
    code.vminps(bounded, bounded, code.in_all_lanes(highest));
  }

  void reciprocal_of(const Ymm& value) const {
    code.vmovaps(scratch, code.in_all_lanes(1.0F));
    code.vdivps(result, scratch, value);
  }

  // x86 picks `b` on a tie and where either is NaN. `other` has the result of a tie between zeros.
  void settle_extreme() const {
    code.vcmpeqps(scratch, a, b);
    code.vblendvps(result, result, other, scratch);
    code.vcmpunordps(scratch, b, b);
    code.vblendvps(result, result, a, scratch);
  }

  // As `approximate_exp2`. With no subnormal results, scaling is adding to the exponent, and needs no mode.
  void flushed_exp2() const {
    constexpr u32 kLargestSubnormal = 0x007FFFFF;
    const Ymm& rest = scratch;
    const Ymm& whole = other;
    bound(rest, -127, 128);
    code.vaddps(whole, rest, code.in_all_lanes(kExp2Rounder));
    code.vsubps(result, whole, code.in_all_lanes(kExp2Rounder));
    code.vsubps(rest, rest, result);
    code.vpslld(whole, whole, 23);
    code.vmovaps(result, code.in_all_lanes(kExp2Series[0]));
    for (const float term : std::span(kExp2Series).subspan(1))
      code.vfmadd213ps(result, rest, code.in_all_lanes(term));
    code.vpaddd(result, result, whole);
    code.vpcmpgtd(scratch, result, code.in_all_lanes(kLargestSubnormal));
    code.vandps(result, result, scratch);
    code.vcmpunordps(scratch, a, a);
    code.vorps(result, result, scratch);
  }

  Assembler& code;
  const Ymm result;
  const Ymm a;
  const Ymm b;
  const Ymm c;
  const Ymm scratch = kFirstScratch;
  const Ymm other = kSecondScratch;
};

}  // namespace

void emit_primitive(Assembler& code, Primitive primitive, const Ymm& result, std::span<const Ymm> inputs) {
  const PrimitiveCode emitter(code, result, inputs);
  if (reads_floats(primitive)) return emitter.emit_for_floats(primitive);
  emitter.emit_for_bits(primitive);
}

void make_nan_canonical(Assembler& code, const Ymm& value) {
  code.vcmpunordps(kFirstScratch, value, value);
  code.vblendvps(value, value, code.in_all_lanes(kCanonicalNan), kFirstScratch);
}

}  // namespace cuwhy::engine
