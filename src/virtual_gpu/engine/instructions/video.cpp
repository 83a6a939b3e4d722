// PTX ISA, "SIMD Video Instructions", and the integer instructions on pairs that CUDA's SIMD intrinsics
// become.
#include <algorithm>

#include "virtual_gpu/engine/instructions/families.h"
#include "virtual_gpu/engine/instructions/lanewise.h"

namespace cuwhy::engine {
namespace {

// clang-format off
enum Operation : u8 {
  kAdd, kSubtract, kAverage, kDistance, kMinimum, kMaximum,
  kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual,
};
// clang-format on

// It travels as an operand.
struct Form {
  u8 operation = 0;
  u8 bits = 0;  // Of an element.
  bool signed_result : 1 = false;
  bool signed_a : 1 = false;
  bool signed_b : 1 = false;
  bool saturates : 1 = false;
  bool sums : 1 = false;  // The elements are added to the third operand.
  bool rectifies : 1 = false;
  u8 unused : 2 = 0;
  u8 padding = 0;
};

i64 apply(u32 operation, i64 a, i64 b) {
  const std::array<i64, 12> results = {a + b,           a - b,          (a + b + (a + b >= 0 ? 1 : 0)) >> 1,
                                       std::abs(a - b), std::min(a, b), std::max(a, b),
                                       a == b,          a != b,         (a < b),
                                       a <= b,          (a > b),        a >= b};
  return results[operation % results.size()];
}

u32 on_each_element(u32 a, u32 b, u32 c, u32 how) {
  const auto form = std::bit_cast<Form>(how);
  const u32 bits = std::clamp<u32>(form.bits, 8, 32);
  const i64 range = i64{1} << bits;
  u32 result = form.sums ? c : 0;
  for (u32 at = 0; at < 32; at += bits) {
    const auto element = [&](u32 word, bool has_sign) {
      const i64 value = word >> at & (range - 1);
      return has_sign && value >= range / 2 ? value - range : value;
    };
    i64 value = apply(form.operation, element(a, form.signed_a), element(b, form.signed_b));
    const i64 least = form.signed_result ? -range / 2 : 0;
    if (form.saturates) value = std::clamp(value, least, least + range - 1);
    if (form.rectifies) value = std::max<i64>(value, 0);
    result += form.sums ? value : (value & (range - 1)) << at;
  }
  return result;
}

void emit(Builder& builder, Form form, Slot third) {
  const Slots in = builder.inputs(2, Type::B32);
  builder.define(builder.compute(&lane_by_lane<on_each_element>,
                                 {in[0], in[1], third, builder.constant(std::bit_cast<u32>(form))}),
                 Type::B32);
}

// An operand with a selector, such as `%r1.b3210`, is no register's name, so that form is refused.
template <Operation What, u8 Bits>
void lower_video(Builder& builder) {
  Modifiers& modifiers = builder.modifiers;
  Form form{.operation = What, .bits = Bits};
  if (What == kEqual) {
    form.operation += modifiers.take_choice({"eq", "ne", "lt", "le", "gt", "ge"});
  } else {
    form.signed_result = is_signed(modifiers.take_type());
  }
  form.signed_a = is_signed(modifiers.take_type());
  form.signed_b = is_signed(modifiers.take_type());
  form.saturates = modifiers.take("sat");
  form.sums = modifiers.take("add");
  emit(builder, form, form.sums ? builder.input(3, Type::B32) : Slot{});
}

template <Operation What>
void lower_packed(Builder& builder) {
  const u32 type = builder.modifiers.take_choice({"u16x2", "s16x2", "s32"});
  emit(builder,
       {.operation = What,
        .bits = static_cast<u8>(type == 2 ? 32 : 16),
        .signed_a = type != 0,
        .signed_b = type != 0,
        .rectifies = builder.modifiers.take("relu")},
       {});
}

constexpr InstructionRow kRows[] = {
    {"vadd2", lower_video<kAdd, 16>},          {"vadd4", lower_video<kAdd, 8>},
    {"vsub2", lower_video<kSubtract, 16>},     {"vsub4", lower_video<kSubtract, 8>},
    {"vavrg2", lower_video<kAverage, 16>},     {"vavrg4", lower_video<kAverage, 8>},
    {"vabsdiff2", lower_video<kDistance, 16>}, {"vabsdiff4", lower_video<kDistance, 8>},
    {"vmin2", lower_video<kMinimum, 16>},      {"vmin4", lower_video<kMinimum, 8>},
    {"vmax2", lower_video<kMaximum, 16>},      {"vmax4", lower_video<kMaximum, 8>},
    {"vset2", lower_video<kEqual, 16>},        {"vset4", lower_video<kEqual, 8>},
};

}  // namespace

Lowering find_packed_integer_instruction(std::string_view mnemonic, std::string_view spelling) {
  if (mnemonic != "add" && mnemonic != "min" && mnemonic != "max") return nullptr;
  const auto has = [spelling](std::string_view part) {
    return spelling.find(part) != std::string_view::npos;
  };
  if (!has(".s16x2") && !has(".u16x2") && !(has(".s32") && has(".relu"))) return nullptr;
  return mnemonic == "add"   ? lower_packed<kAdd>
         : mnemonic == "min" ? lower_packed<kMinimum>
                             : lower_packed<kMaximum>;
}

Family video_instructions() { return kRows; }

}  // namespace cuwhy::engine
