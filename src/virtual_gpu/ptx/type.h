// PTX's fundamental types.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/support/integers.h"

namespace cuwhy::ptx {

// clang-format off
enum class Type : u8 {
  Pred, B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64,
  F16, F16x2, BF16, BF16x2, TF32, F32, F64, E4M3x2, E5M2x2,
};

struct TypeInfo {
  std::string_view name;
  u8 size;
};

inline constexpr auto kTypes = std::to_array<TypeInfo>({
    {"pred", 4}, {"b8", 1}, {"b16", 2}, {"b32", 4}, {"b64", 8}, {"b128", 16},
    {"u8", 1}, {"u16", 2}, {"u32", 4}, {"u64", 8}, {"s8", 1}, {"s16", 2}, {"s32", 4}, {"s64", 8},
    {"f16", 2}, {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4}, {"tf32", 4}, {"f32", 4}, {"f64", 8},
    {"e4m3x2", 2}, {"e5m2x2", 2},
});
// clang-format on

constexpr u32 size_of(Type type) { return kTypes[static_cast<size_t>(type)].size; }
constexpr u32 bits_of(Type type) { return 8 * size_of(type); }
constexpr bool is_signed(Type type) { return type >= Type::S8 && type <= Type::S64; }
constexpr bool is_float(Type type) { return type >= Type::F16; }
constexpr bool is_half(Type type) { return type >= Type::F16 && type <= Type::BF16x2; }
constexpr bool is_half_pair(Type type) { return type == Type::F16x2 || type == Type::BF16x2; }
constexpr bool is_bfloat(Type type) { return type == Type::BF16 || type == Type::BF16x2; }

constexpr Type integer_type(u32 size, bool with_sign) {
  const int rank = size == 1 ? 0 : size == 2 ? 1 : size == 4 ? 2 : 3;
  return static_cast<Type>(static_cast<int>(with_sign ? Type::S8 : Type::U8) + rank);
}

constexpr std::optional<Type> type_named(std::string_view name) {
  for (size_t index = 0; index < kTypes.size(); ++index) {
    if (kTypes[index].name == name) return static_cast<Type>(index);
  }
  return std::nullopt;
}

}  // namespace cuwhy::ptx
