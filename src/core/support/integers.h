#pragma once

#include <cstddef>
#include <cstdint>

namespace cuwhy {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u128 = __uint128_t;
using i128 = __int128_t;

constexpr u64 round_up(u64 value, u64 multiple) { return (value + multiple - 1) / multiple * multiple; }

// The finaliser of SplitMix64: each input bit reaches every output bit.
constexpr u64 scramble(u64 value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

// A digest of a sequence of words, with one more. Start from 0 or from a digest, never from a count.
constexpr u64 digest_with(u64 digest, u64 word) {
  return (digest ^ (digest >> 29) ^ word) * 0x9e3779b97f4a7c15;
}

}  // namespace cuwhy
