// The lanewise functions of 32-bit values for which the compiler has instructions of its own.
#pragma once

#include "core/support/integers.h"

namespace cuwhy::engine {

// clang-format off
enum class Primitive : u8 {
  None,
  // Of bits.
  Copy, Add, Subtract, Multiply, MultiplyAdd, MultiplyHigh, And, Or, Xor, Not, ShiftLeft, ShiftRight, SignedShiftRight,
  Minimum, SignedMinimum, Maximum, SignedMaximum, Equal, NotEqual, Less, SignedLess, LessEqual,
  SignedLessEqual, Select, WithSignOfFirst, HighHalf, JoinHalves, FromBfloat,
  // Of floats, where one NaN is as good as another.
  FloatEqual, FloatNotEqual, FloatLess, FloatLessEqual, NotLess, NotLessEqual, OrderedUnequal, UnorderedEqual,
  Ordered, Unordered, Saturate, ToHalf, ToBfloat,
  // The same, and the result may be NaN.
  Sum, Difference, Product, Fused, Quotient, Reciprocal, Root, ReciprocalRoot, Absolute, Negated, Smaller,
  Larger, FromHalf,
  // These do without their ops' float modes, which are slow to switch to.
  FlushedExp2, FusedDownToWhole,
};
// clang-format on

constexpr bool reads_floats(Primitive primitive) { return primitive >= Primitive::FloatEqual; }
// A half may be a part of a float.
constexpr bool sees_nan_bits(Primitive primitive) {
  return !reads_floats(primitive) || primitive == Primitive::FromHalf;
}
constexpr bool makes_any_nan(Primitive primitive) { return primitive >= Primitive::Sum; }

}  // namespace cuwhy::engine
