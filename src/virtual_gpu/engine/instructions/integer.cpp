// PTX ISA, "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic Instructions".
#include <algorithm>
#include <limits>

#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

template <class T>
using Wide = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, i32, std::conditional_t<sizeof(T) == 4, i64, i128>>,
    std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, u128>>>;

// clang-format off
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T negate(T a) { return T{0} - a; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T multiply_add(T a, T b, T c) { return a * b + c; }
template <class T> Wide<T> multiply_wide(T a, T b) { return Wide<T>{a} * b; }
template <class T> T multiply_high(T a, T b) { return static_cast<T>(multiply_wide(a, b) >> (8 * sizeof(T))); }
template <class T> T absolute(T a) { return a < 0 ? static_cast<T>(negate<LaneOf<T>>(a)) : a; }
template <class T> T absolute_difference(T a, T b) { return static_cast<T>(subtract<LaneOf<T>>(maximum(a, b), minimum(a, b))); }
// clang-format on

// Dividing by zero gives an unspecified value and no fault, and the most negative value over -1 wraps.
// In C++ both are undefined. A double holds a 32-bit quotient exactly, and can be divided in vectors.
template <class T>
T divide(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(negate<LaneOf<T>>(a));
  if constexpr (sizeof(T) == 8) {
    return a / b;
  } else if constexpr (std::is_same_v<T, u32>) {
    const auto exact = [](u32 value) {
      return static_cast<double>(static_cast<i32>(value ^ 1U << 31)) + 0x1p31;
    };
    return b == 1 ? a : static_cast<i32>(exact(a) / exact(b));
  } else {
    return static_cast<T>(static_cast<i32>(static_cast<double>(a) / static_cast<double>(b)));
  }
}

template <class T>
T remainder(T a, T b) {
  return static_cast<T>(static_cast<LaneOf<T>>(a) -
                        static_cast<LaneOf<T>>(divide(a, b)) * static_cast<LaneOf<T>>(b));
}

i32 clamped(i64 value) {
  return static_cast<i32>(
      std::clamp<i64>(value, std::numeric_limits<i32>::min(), std::numeric_limits<i32>::max()));
}
i32 add_saturating(i32 a, i32 b) { return clamped(i64{a} + b); }
i32 subtract_saturating(i32 a, i32 b) { return clamped(i64{a} - b); }

template <class T>
T multiply_24(T a, T b, u32 shift) {
  const auto low_24 = [](T value) { return static_cast<T>(static_cast<u32>(value) << 8) >> 8; };
  return static_cast<T>(multiply_wide<T>(low_24(a), low_24(b)) >> shift);
}

template <class T>
u32 carry_out(T a, T b, u32 carry) {
  return (u128{a} + b + carry) >> (8 * sizeof(T));
}

template <class T>
u32 borrow_out(T a, T b, u32 borrow) {
  return u128{a} < u128{b} + borrow ? 1 : 0;
}

// `form`: bit 0 and 1 say that a and b are signed; bit 2 that a has two halves; bit 3 picks b's high bytes.
u32 dot_product(u32 a, u32 b, u32 sum, u32 form) {
  const auto part = [](u32 word, u32 index, u32 bits, bool with_sign) {
    const u32 top = word << (32 - bits * (index + 1));
    return with_sign ? static_cast<u32>(static_cast<i32>(top) >> (32 - bits)) : top >> (32 - bits);
  };
  const u32 parts = (form & 4) != 0 ? 2 : 4;
  for (u32 index = 0; index < parts; ++index) {
    sum += part(a, index, 32 / parts, (form & 1) != 0) * part(b, index + (form >> 3) * 2, 8, (form & 2) != 0);
  }
  return sum;
}

// Sums and low products of 16 bits are those of 32 bits, which readers truncate.
Type storage_type(Type type) {
  require(!is_float(type));
  return size_of(type) == 8 ? Type::U64 : Type::U32;
}

Slot sum_of(Builder& builder, Slot a, Slot b, Type type, bool subtracts = false) {
  if (subtracts)
    return builder.compute(typed<u32, u64>(storage_type(type), CUWHY_LANEWISE(subtract)), {a, b},
                           {Opcode::Subtract, type});
  return builder.compute(typed<u32, u64>(storage_type(type), CUWHY_LANEWISE(add)), {a, b},
                         {Opcode::Add, type});
}

// Defines a + b or a - b with all that `.sat`, `.cc` and an incoming carry ask for.
void finish_sum(Builder& builder, Slot a, Slot b, Type type, bool subtracts, bool takes_carry) {
  if (builder.modifiers.take("sat")) {
    require(type == Type::S32);
    return builder.define(
        builder.compute(subtracts ? &lanewise<subtract_saturating> : &lanewise<add_saturating>, {a, b}),
        type);
  }
  const bool sets_carry = builder.modifiers.take("cc");
  const Slot carry_in = takes_carry ? builder.carry() : Slot{};
  Slot result = sum_of(builder, a, b, type, subtracts);
  if (takes_carry)
    result = sum_of(builder, result, builder.resize(carry_in, Type::U32, result.wide), type, subtracts);
  if (sets_carry) {
    const Lanewise* out = subtracts ? typed<u32, u64>(type, CUWHY_LANE_BY_LANE(borrow_out))
                                    : typed<u32, u64>(type, CUWHY_LANE_BY_LANE(carry_out));
    const Slot flag = builder.carry();
    builder.assign(flag, builder.compute(out, {a, b, carry_in}));
  }
  builder.define(result, type);
}

template <bool Subtracts, bool TakesCarry>
void lower_sum(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  const Slots in = builder.inputs(2, type);
  finish_sum(builder, in[0], in[1], type, Subtracts, TakesCarry);
}

// `type` becomes the product's.
Slot product_of(Builder& builder, Type& type) {
  const Slots in = builder.inputs(2, type);
  const Type own = type;
  if (builder.modifiers.take("lo")) {
    return builder.compute(typed<u32, u64>(storage_type(own), CUWHY_LANEWISE(multiply)), in,
                           {Opcode::Multiply, own});
  }
  if (builder.modifiers.take("hi")) {
    if (own == Type::U32) return builder.compute(&lanewise<multiply_high<u32>, Primitive::MultiplyHigh>, in);
    return builder.compute(typed<u16, u64, i16, i32, i64>(own, CUWHY_LANEWISE(multiply_high)), in);
  }
  require(builder.modifiers.take("wide"));
  type = ptx::integer_type(2 * size_of(own), is_signed(own));
  return builder.compute(typed<u16, u32, i16, i32>(own, CUWHY_LANEWISE(multiply_wide)), in,
                         {Opcode::MultiplyWide, own});
}

void lower_mul(Builder& builder) {
  Type type = builder.modifiers.take_type();
  const Slot product = product_of(builder, type);
  builder.define(product, type);
}

template <bool TakesCarry>
void lower_mad(Builder& builder) {
  Type type = builder.modifiers.take_type();
  if (Modifiers rest = builder.modifiers; !TakesCarry && rest.take("lo") && rest.empty()) {
    builder.modifiers = rest;
    const Lanewise* function = typed<u32, u64>(storage_type(type), CUWHY_LANEWISE(multiply_add));
    return builder.define(builder.compute(function, builder.inputs(3, type), {Opcode::MultiplyAdd, type}),
                          type);
  }
  const Slot product = product_of(builder, type);
  finish_sum(builder, product, builder.input(3, type), type, false, TakesCarry);
}

template <bool Adds>
void lower_mul24(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  const u32 half = builder.modifiers.take_choice({"lo", "hi"});
  const Slot product =
      builder.compute(typed<u32, i32>(type, CUWHY_LANE_BY_LANE(multiply_24)),
                      {builder.input(1, type), builder.input(2, type), builder.constant(half * u64{16})});
  if (!Adds) return builder.define(product, type);
  finish_sum(builder, product, builder.input(3, type), type, false, false);
}

template <Opcode What>
void lower_binary(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  const Lanewise* function = typed<u16, u32, u64, i16, i32, i64>(type, []<class T>(T) {
    if constexpr (What == Opcode::Divide)
      return &lanewise<divide<T>>;
    else if constexpr (What == Opcode::Remainder)
      return &lanewise<remainder<T>>;
    else if constexpr (What == Opcode::Minimum)
      return &lanewise<minimum<T>>;
    else
      return &lanewise<maximum<T>>;
  });
  builder.define(builder.compute(function, builder.inputs(2, type), {What, type}), type);
}

void lower_neg(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  const Lanewise* function = typed<u32, u64>(storage_type(type), CUWHY_LANEWISE(negate));
  builder.define(builder.compute(function, builder.inputs(1, type), {Opcode::Negate, type}), type);
}

void lower_abs(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  builder.define(
      builder.compute(typed<i16, i32, i64>(type, CUWHY_LANEWISE(absolute)), builder.inputs(1, type)), type);
}

void lower_sad(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  const Lanewise* function =
      typed<u16, u32, u64, i16, i32, i64>(type, CUWHY_LANE_BY_LANE(absolute_difference));
  const Slot difference = builder.compute(function, builder.inputs(2, type));
  builder.define(sum_of(builder, difference, builder.input(3, type), type), type);
}

template <bool Halves>
void lower_dot(Builder& builder) {
  u32 form = is_signed(builder.modifiers.take_type()) ? 1 : 0;
  form |= is_signed(builder.modifiers.take_type()) ? 2 : 0;
  if (Halves) form |= 4 | builder.modifiers.take_one({"lo", "hi"}).value_or(0) << 3;
  Slots in = builder.inputs(3, Type::B32);
  in.push_back(builder.constant(form));
  builder.define(builder.compute(&lane_by_lane<dot_product>, in), Type::B32);
}

constexpr InstructionRow kRows[] = {
    {"add", lower_sum<false, false>},
    {"addc", lower_sum<false, true>},
    {"sub", lower_sum<true, false>},
    {"subc", lower_sum<true, true>},
    {"mul", lower_mul},
    {"mad", lower_mad<false>},
    {"madc", lower_mad<true>},
    {"mul24", lower_mul24<false>},
    {"mad24", lower_mul24<true>},
    {"div", lower_binary<Opcode::Divide>},
    {"rem", lower_binary<Opcode::Remainder>},
    {"min", lower_binary<Opcode::Minimum>},
    {"max", lower_binary<Opcode::Maximum>},
    {"neg", lower_neg},
    {"abs", lower_abs},
    {"sad", lower_sad},
    {"dp4a", lower_dot<false>},
    {"dp2a", lower_dot<true>},
};

}  // namespace

Family integer_instructions() { return kRows; }

}  // namespace cuwhy::engine
