#include "virtual_gpu/engine/instructions/tile_products.h"

#include <immintrin.h>

#include <cstring>

#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::engine {
namespace {

constexpr size_t kSide = 8;
constexpr size_t kSums = 4;

// Four neighbouring lanes share a row of the sum.
using Doubles = double __attribute__((vector_size(32)));
using Singles = float __attribute__((vector_size(16)));

struct TileOperands {
  std::array<const u32*, 4> a;
  std::array<const u32*, 2> b;
  std::array<const float*, kSums> c;
  std::array<float*, kSums> d;
};

// One warp's part of a register is a tile of eight rows, each of `kWidth` elements.
template <float (*Decode)(u16)>
struct Pairs {
  static constexpr size_t kWidth = 8;

  static void decode(const u32* words, double* tile) {
    const auto* halves = reinterpret_cast<const u16*>(words);
    CUWHY_INDEPENDENT_LANES
    for (size_t index = 0; index < kSide * kWidth; ++index) tile[index] = Decode(halves[index]);
  }
};

// Only for the vector units that convert halves.
struct ConvertedHalves {
  static constexpr size_t kWidth = 8;

  [[gnu::target("avx2,f16c")]] static void decode(const u32* words, double* tile) {
#pragma GCC unroll 16
    for (size_t word = 0; word < kWarpSize; word += 2) {
      const __m128i four = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(words + word));
      _mm256_storeu_pd(tile + 2 * word, _mm256_cvtps_pd(_mm_cvtph_ps(four)));
    }
  }
};

struct Tf32s {
  static constexpr size_t kWidth = 4;

  static void decode(const u32* words, double* tile) {
    CUWHY_INDEPENDENT_LANES
    for (size_t index = 0; index < kSide * kWidth; ++index) tile[index] = from_tf32(words[index]);
  }
};

// Each product is exact in a double, so the sum is the same with and without a fused multiply-add.
template <class Elements, size_t Depth>
void multiply_warp(const TileOperands* operands, size_t first) {
  constexpr size_t kWidth = Elements::kWidth;
  using Tile = std::array<double, kSide * kWidth>;
  std::array<Tile, 2 * Depth> a;
  for (size_t tile = 0; tile < a.size(); ++tile) Elements::decode(operands->a[tile] + first, a[tile].data());
  // For each row of B, its even columns and its odd ones.
  Doubles b[Depth * kWidth][2];
  for (size_t tile = 0; tile < Depth; ++tile) {
    Tile columns;
    Elements::decode(operands->b[tile] + first, columns.data());
#pragma GCC unroll 8
    for (size_t row = 0; row < kWidth; ++row) {
#pragma GCC unroll 2
      for (size_t odd = 0; odd < 2; ++odd) {
        const double* at = &columns[odd * kWidth + row];
        b[tile * kWidth + row][odd] = Doubles{at[0], at[2 * kWidth], at[4 * kWidth], at[6 * kWidth]};
      }
    }
  }
  std::array<std::array<float, kWarpSize>, kSums> sums;
  // Two rows at a time keep the multipliers busy.
  for (size_t top = 0; top < kSide; top += 2) {
    Doubles totals[2 * kSums];
#pragma GCC unroll 8
    for (size_t total = 0; total < 2 * kSums; ++total) {
      Singles given;
      std::memcpy(&given, operands->c[total % kSums] + first + 4 * (top + total / kSums), sizeof given);
      totals[total] = Doubles{given[0], given[1], given[2], given[3]};
    }
#pragma GCC unroll 16
    for (size_t inner = 0; inner < Depth * kWidth; ++inner) {
#pragma GCC unroll 8
      for (size_t total = 0; total < 2 * kSums; ++total) {
        const Tile& tile = a[inner / kWidth * 2 + total % kSums / 2];
        totals[total] += tile[(top + total / kSums) * kWidth + inner % kWidth] * b[inner][total % 2];
      }
    }
#pragma GCC unroll 8
    for (size_t total = 0; total < 2 * kSums; ++total) {
      const auto rounded = __builtin_convertvector(totals[total], Singles);
      std::memcpy(&sums[total % kSums][4 * (top + total / kSums)], &rounded, sizeof rounded);
    }
  }
  // Only now, since a result may take the register of any operand.
  for (size_t sum = 0; sum < kSums; ++sum) {
    CUWHY_INDEPENDENT_LANES
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      operands->d[sum][first + lane] = canonical(sums[sum][lane]);
  }
}

template <class Elements>
auto variants_for(size_t depth) {
  return depth == 1 ? Vectorized<multiply_warp<Elements, 1>>::kVariants
                    : Vectorized<multiply_warp<Elements, 2>>::kVariants;
}

auto variants_for(Element element, size_t depth, VectorUnit unit) {
  if (element == Element::TF32) return variants_for<Tf32s>(depth);
  if (element == Element::BF16) return variants_for<Pairs<from_bfloat>>(depth);
  return unit == VectorUnit::Portable ? variants_for<Pairs<from_half>>(depth)
                                      : variants_for<ConvertedHalves>(depth);
}

size_t tile_width(Element element) { return size_t{4} * per_register(element); }

}  // namespace

bool is_tile_product(const MatrixProduct& shape) {
  return (shape.a == Element::F16 || shape.a == Element::BF16 || shape.a == Element::TF32) &&
         shape.b == shape.a && shape.c == Element::F32 && shape.d == Element::F32 && shape.m == 2 * kSide &&
         (shape.k == tile_width(shape.a) || shape.k == 2 * tile_width(shape.a));
}

void multiply_tiles(Block& block, const Op& op, const MatrixProduct& shape) {
  Registers& registers = block.registers;
  const size_t depth = shape.k / tile_width(shape.a);
  TileOperands operands{};
  u32 input = 0;
  for (size_t tile = 0; tile < 2 * depth; ++tile) operands.a[tile] = registers.lanes<u32>(op.input(input++));
  for (size_t tile = 0; tile < depth; ++tile) operands.b[tile] = registers.lanes<u32>(op.input(input++));
  for (const float*& sum : operands.c) sum = registers.lanes<float>(op.input(input++));
  for (u32 sum = 0; sum < kSums; ++sum) operands.d[sum] = registers.lanes_to_write<float>(op.output(sum));
  const auto variants = variants_for(shape.a, depth, registers.unit());
  for (size_t warp = block.active().first_warp; warp < block.active().end_warp; ++warp) {
    variants[static_cast<size_t>(registers.unit())](&operands, warp * kWarpSize);
  }
}

}  // namespace cuwhy::engine
