// PTX ISA, "Logic and Shift Instructions", and the integer instructions that work on bits and bit fields.
#include <algorithm>

#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

template <class T>
constexpr u32 kBits = 8 * sizeof(T);

// A count past the width clamps to it. In C++ that shift is undefined.
template <class T>
T shift_left(T a, u32 count) {
  return count < kBits<T> ? a << (LaneOf<T>{count} % kBits<T>) : 0;
}

template <class T>
T shift_right(T a, u32 count) {
  if constexpr (std::is_signed_v<T>) {
    return a >> LaneOf<T>{minimum(count, kBits<T> - 1)};
  } else {
    return count < kBits<T> ? a >> (LaneOf<T>{count} % kBits<T>) : 0;
  }
}

// `form`: bit 0 shifts right, bit 1 clamps the count and does not wrap it.
u32 funnel_shift(u32 low, u32 high, u32 count, u32 form) {
  count = (form & 2) != 0 ? minimum(count, 32U) : count % 32;
  const u32 down = (form & 1) != 0 ? count : 32 - count;
  return shift_right(low, down) | shift_left(high, 32 - down);
}

u32 lookup(u32 a, u32 b, u32 c, u32 table) {
  const auto choose = [](u32 selector, u32 set, u32 clear) { return (selector & set) | (~selector & clear); };
  const auto row = [&](u32 first) { return choose(c, -(table >> (first + 1) & 1), -(table >> first & 1)); };
  return choose(a, choose(b, row(6), row(4)), choose(b, row(2), row(0)));
}

// Each nibble of the selector names one of eight bytes; its top bit asks for that byte's sign instead.
u32 permute_bytes(u32 low, u32 high, u32 selector) {
  const auto pick = [&](u32 place) {
    const u32 nibble = selector >> (4 * place);
    const u32 byte = ((nibble & 4) != 0 ? high : low) >> (8 * (nibble & 3)) & 0xFF;
    return ((nibble & 8) != 0 ? -(byte >> 7) & 0xFF : byte) << (8 * place);
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

// The selectors of the modes f4e, b4e, rc8, ecl, ecr and rc16.
u32 selector_of_mode(u32 choice, u32 mode) {
  constexpr std::array<u64, 6> kSelectors = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                             0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                             0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  return kSelectors[mode % kSelectors.size()] >> (16 * (choice % 4)) & 0xFFFF;
}

template <class T>
T low_ones(u32 count) {
  return ~shift_left<T>(~T{0}, count);
}

template <class T>
T extract_field(T a, u32 position, u32 length) {
  using Bits = LaneOf<T>;
  position &= 0xFF;
  length &= 0xFF;
  const Bits field = static_cast<Bits>(shift_right(a, position)) & low_ones<Bits>(length);
  const bool negative =
      std::is_signed_v<T> && length != 0 && (shift_right(a, position + length - 1) & 1) != 0;
  return negative ? field | ~low_ones<Bits>(length) : field;
}

template <class T>
T insert_field(T field, T base, u32 position, u32 length) {
  const T mask = shift_left(low_ones<T>(length & 0xFF), position & 0xFF);
  return (base & ~mask) | (shift_left(field, position & 0xFF) & mask);
}

template <class T>
u32 find_top_bit(T a, u32 as_shift) {
  const auto bits = static_cast<LaneOf<T>>(a < 0 ? ~a : a);
  if (bits == 0) return ~0U;
  return as_shift != 0 ? std::countl_zero(bits) : kBits<T> - 1 - std::countl_zero(bits);
}

// The position of the offset-th set bit, counting from `base` upwards, or downwards if it is negative.
u32 find_nth_bit(u32 mask, u32 base, i32 offset) {
  if (offset == 0) return (shift_right(mask, base) & 1) != 0 ? base : ~0U;
  i64 left = std::abs(i64{offset});
  for (u32 position = base; position<32; position += offset> 0 ? 1 : -1) {
    if ((mask >> position & 1) != 0 && --left == 0) return position;
  }
  return ~0U;
}

u32 field_mask(u32 position, u32 length, u32 wraps) {
  return wraps != 0 ? shift_left(low_ones<u32>(length % 32), position % 32)
                    : shift_left(low_ones<u32>(length), position);
}

template <class T>
T extend_low_bits(T a, u32 count, u32 wraps) {
  return extract_field(a, 0, wraps != 0 ? count % 32 : minimum(count, 32U));
}

template <class T>
T reverse_bits(T a) {
  T reversed = 0;
  for (u32 bit = 0; bit < kBits<T>; ++bit) reversed |= (a >> bit & 1) << (kBits<T> - 1 - bit);
  return reversed;
}

// clang-format off
template <class T> u32 count_ones(T a) { return std::popcount(a); }
template <class T> u32 count_leading_zeros(T a) { return std::countl_zero(a); }
template <class T> T is_zero(T a) { return a == 0 ? 1 : 0; }
// clang-format on

// Bitwise results of 16 bits, and of predicates, are those of 32 bits.
template <class Make>
void lower_bitwise(Builder& builder, u32 arity, Opcode opcode, Make make) {
  const Type type = builder.modifiers.take_type();
  const Lanewise* function = size_of(type) == 8 ? make(u64{}) : make(u32{});
  builder.define(builder.compute(function, builder.inputs(arity, type), {opcode, type}), type);
}

void lower_and(Builder& builder) { lower_bitwise(builder, 2, Opcode::And, CUWHY_LANEWISE(bit_and)); }
void lower_or(Builder& builder) { lower_bitwise(builder, 2, Opcode::Or, CUWHY_LANEWISE(bit_or)); }
void lower_xor(Builder& builder) {
  lower_bitwise(builder, 2, Opcode::Compute, CUWHY_PRIMITIVE(bit_xor, Xor));
}
void lower_not(Builder& builder) { lower_bitwise(builder, 1, Opcode::Not, CUWHY_LANEWISE(bit_not)); }

// The first `own_type` operands have the instruction's type, and the rest 32 bits.
void apply(Builder& builder, Type type, const Lanewise* function, u32 own_type, std::optional<u32> form = {},
           Opcode opcode = Opcode::Compute) {
  require(function != nullptr);
  Slots in = builder.inputs(own_type, type);
  while (in.size() + (form ? 1 : 0) < function->arity) in.push_back(builder.input(in.size() + 1, Type::U32));
  if (form) in.push_back(builder.constant(*form));
  builder.define(builder.compute(function, in, {opcode, type}),
                 function->wide_result ? Type::B64 : Type::B32);
}

void lower_shl(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, size_of(type) == 8 ? &lanewise<shift_left<u64>> : &lanewise<shift_left<u32>>, 1, {},
        Opcode::ShiftLeft);
}

void lower_shr(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, typed<u16, u32, u64, i16, i32, i64>(type, CUWHY_LANEWISE(shift_right)), 1, {},
        Opcode::ShiftRight);
}

void lower_shf(Builder& builder) {
  const u32 form =
      builder.modifiers.take_choice({"l", "r"}) | builder.modifiers.take_choice({"wrap", "clamp"}) << 1;
  apply(builder, builder.modifiers.take_type(), &lanewise<funnel_shift>, 2, form);
}

void lower_lop3(Builder& builder) { apply(builder, builder.modifiers.take_type(), &lanewise<lookup>, 3); }

void lower_prmt(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  Slots in = builder.inputs(3, type);
  if (const auto mode = builder.modifiers.take_one({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    in[2] = builder.compute(&lane_by_lane<selector_of_mode>, {in[2], builder.constant(*mode)});
  }
  builder.define(builder.compute(&lanewise<permute_bytes>, in), type);
}

void lower_bfe(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, typed<u32, u64, i32, i64>(type, CUWHY_LANEWISE(extract_field)), 1);
}

void lower_bfi(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, typed<u32, u64>(type, CUWHY_LANEWISE(insert_field)), 2);
}

void lower_bfind(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, typed<u32, u64, i32, i64>(type, CUWHY_LANEWISE(find_top_bit)), 1,
        builder.modifiers.take("shiftamt") ? 1 : 0);
}

void lower_fns(Builder& builder) {
  apply(builder, builder.modifiers.take_type(), &lane_by_lane<find_nth_bit>, 1);
}

void lower_bmsk(Builder& builder) {
  apply(builder, builder.modifiers.take_type(), &lane_by_lane<field_mask>, 2,
        builder.modifiers.take_choice({"clamp", "wrap"}));
}

void lower_szext(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, typed<u32, i32>(type, CUWHY_LANE_BY_LANE(extend_low_bits)), 1,
        builder.modifiers.take_choice({"clamp", "wrap"}));
}

template <class Make>
void lower_unary(Builder& builder, Make make) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, typed<u32, u64>(type, make), 1);
}

void lower_brev(Builder& builder) { lower_unary(builder, CUWHY_LANE_BY_LANE(reverse_bits)); }
void lower_popc(Builder& builder) { lower_unary(builder, CUWHY_LANEWISE(count_ones)); }
void lower_clz(Builder& builder) { lower_unary(builder, CUWHY_LANEWISE(count_leading_zeros)); }

void lower_cnot(Builder& builder) {
  const Type type = builder.modifiers.take_type();
  apply(builder, type, typed<u16, u32, u64>(type, CUWHY_LANE_BY_LANE(is_zero)), 1);
}

constexpr InstructionRow kRows[] = {
    {"and", lower_and},     {"or", lower_or},     {"xor", lower_xor},   {"not", lower_not},
    {"cnot", lower_cnot},   {"shl", lower_shl},   {"shr", lower_shr},   {"shf", lower_shf},
    {"lop3", lower_lop3},   {"prmt", lower_prmt}, {"bfe", lower_bfe},   {"bfi", lower_bfi},
    {"bfind", lower_bfind}, {"fns", lower_fns},   {"bmsk", lower_bmsk}, {"szext", lower_szext},
    {"brev", lower_brev},   {"popc", lower_popc}, {"clz", lower_clz},
};

}  // namespace

Family bit_instructions() { return kRows; }

}  // namespace cuwhy::engine
