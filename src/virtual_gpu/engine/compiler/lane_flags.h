// The outcome of a comparison in each lane. AVX2 has it in a vector, and AVX-512 in a mask register.
#pragma once

#include "virtual_gpu/engine/compiler/assembler.h"

namespace cuwhy::engine {

// The immediates of `vcmpps`. None signals on a quiet NaN.
enum class FloatTest : u8 {
  Equal = 0x00,
  Unordered = 0x03,
  NotEqual = 0x04,
  Ordered = 0x07,
  UnorderedEqual = 0x08,
  OrderedUnequal = 0x0C,
  Less = 0x11,
  LessEqual = 0x12,
  NotLess = 0x15,
  NotLessEqual = 0x16,
};

// Use it before the next is made, since all share one mask register. `room` is overwritten.
class LaneFlags {
 public:
  static LaneFlags of_floats(Assembler& code, const Vector& room, const Vector& a, FloatTest test,
                             const Xbyak::Operand& b) {
    const auto immediate = static_cast<u8>(test);
    code.has_avx512 ? code.vcmpps(code.k1, a, b, immediate) : code.vcmpps(room, a, b, immediate);
    return {code, room};
  }

  static LaneFlags of_nans(Assembler& code, const Vector& room, const Vector& a) {
    return of_floats(code, room, a, FloatTest::Unordered, a);
  }

  static LaneFlags of_equal(Assembler& code, const Vector& room, const Vector& a, const Vector& b) {
    code.has_avx512 ? code.vpcmpeqd(code.k1, a, b) : code.vpcmpeqd(room, a, b);
    return {code, room};
  }

  static LaneFlags of_greater(Assembler& code, const Vector& room, const Vector& a, const Xbyak::Operand& b) {
    code.has_avx512 ? code.vpcmpgtd(code.k1, a, b) : code.vpcmpgtd(room, a, b);
    return {code, room};
  }

  // The predicate is its own room, and is left as it is.
  static LaneFlags of_predicate(Assembler& code, const Vector& predicate) {
    if (code.has_avx512) code.vpmovd2m(code.k1, predicate);
    return {code, predicate};
  }

  // Leaves all ones or zero in each lane of `room`.
  void spread() const {
    if (code_.has_avx512) code_.vpmovm2d(room_, code_.k1);
  }

  void choose(const Vector& result, const Xbyak::Operand& if_set, const Vector& otherwise) const {
    if (code_.has_avx512) return code_.vblendmps(result | code_.k1, otherwise, if_set);
    code_.vblendvps(result, otherwise, if_set, room_);
  }

 private:
  LaneFlags(Assembler& code, const Vector& room) : code_(code), room_(room) {}

  Assembler& code_;
  Vector room_;
};

}  // namespace cuwhy::engine
