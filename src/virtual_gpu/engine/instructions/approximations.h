// The `.approx` functions that are hot enough to need vectors. PTX bounds their error and not their bits;
// these stay inside its bounds, and give the same bits on every vector unit.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::engine {

// Adding it leaves the nearest integer in the low bits.
inline constexpr float kExp2Rounder = 0x1.8p23F;
// The factors of 2^x = the sum of (x ln 2)^k / k!, from k = 7 down.
inline constexpr std::array kExp2Series = {1.525273380e-5F, 1.540353039e-4F, 1.333355815e-3F, 9.618129108e-3F,
                                           5.550410866e-2F, 2.402265070e-1F, 6.931471806e-1F, 1.0F};

inline float approximate_exp2(float x) {
  const float bounded = x > -152.0F ? (x < 129.0F ? x : 129.0F) : -152.0F;
  const float shifted = bounded + kExp2Rounder;
  const float rest = bounded - (shifted - kExp2Rounder);
  float sum = kExp2Series[0];
#pragma GCC unroll 8
  for (size_t term = 1; term < kExp2Series.size(); ++term) sum = std::fma(sum, rest, kExp2Series[term]);
  // In two steps, since the result may be subnormal or infinite.
  const i32 whole = std::bit_cast<i32>(shifted) - std::bit_cast<i32>(kExp2Rounder);
  const auto power = [](i32 exponent) { return std::bit_cast<float>((exponent + 127) << 23); };
  const float result = sum * power(whole >> 1) * power(whole - (whole >> 1));
  return std::isnan(x) ? canonical(x) : result;
}

inline float approximate_log2(float x) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr u32 kRootOfHalf = 0x3F3504F3;
  const bool subnormal = x < 0x1p-126F;
  const u32 bits = std::bit_cast<u32>(subnormal ? x * 0x1p24F : x);
  const i32 exponent = static_cast<i32>(bits - kRootOfHalf) >> 23;
  const auto fraction = std::bit_cast<float>(bits - (static_cast<u32>(exponent) << 23));
  // The series of 2 atanh(s) / ln 2.
  const float s = (fraction - 1) / (fraction + 1);
  float sum = 0.3205988980F;
  sum = std::fma(sum, s * s, 0.4121985831F);
  sum = std::fma(sum, s * s, 0.5770780164F);
  sum = std::fma(sum, s * s, 0.9617966939F);
  sum = std::fma(sum, s * s, 2.8853900818F);
  const float result = std::fma(sum, s, static_cast<float>(exponent - (subnormal ? 24 : 0)));
  // Computed, so that the processor flags a NaN that is made here.
  const float special = x == 0 ? -kInfinity : canonical(std::fma(x, kInfinity, kInfinity));
  return x > 0 && x < kInfinity ? result : special;
}

}  // namespace cuwhy::engine
