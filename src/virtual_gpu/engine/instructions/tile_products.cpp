#include "virtual_gpu/engine/instructions/tile_products.h"

#include <immintrin.h>

#include <cstring>
#include <limits>

#include "virtual_gpu/engine/instructions/small_floats.h"

namespace cuwhy::engine {
namespace {

constexpr size_t kSide = 8;
constexpr size_t kSums = 4;

// Four neighbouring lanes, a quad, share a row of A and of the sum, or a column of B. A vector holds two
// quads.
using Singles = float __attribute__((vector_size(32)));
constexpr size_t kQuad = 4;
constexpr size_t kVectors = 4;  // In a warp.

struct TileOperands {
  std::array<const u32*, 4> a;
  std::array<const u32*, 2> b;
  std::array<const float*, kSums> c;
  std::array<float*, kSums> d;
};

// These decode eight words into a vector for each of a word's `kParts` elements.
template <float (*Decode)(u16)>
struct Pairs {
  static constexpr size_t kParts = 2;

  static void decode(const u32* words, Singles* parts) {
    for (size_t part = 0; part < kParts; ++part) {
      for (size_t word = 0; word < kSide; ++word) parts[part][word] = Decode(words[word] >> 16 * part);
    }
  }
};

// Only for the vector units that convert halves.
struct ConvertedHalves {
  static constexpr size_t kParts = 2;

  [[gnu::target("avx2,f16c")]] static void decode(const u32* words, Singles* parts) {
    const __m256i by_part =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    const __m256i pairs = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(words));
    const __m256i sorted = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(pairs, by_part), 0b11'01'10'00);
    parts[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(sorted));
    parts[1] = _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1));
  }
};

struct Tf32s {
  static constexpr size_t kParts = 1;

  static void decode(const u32* words, Singles* parts) {
    for (size_t word = 0; word < kSide; ++word) parts[0][word] = from_tf32(words[word]);
  }
};

// From the columns of one part, to the four rows that they cross, `step` apart. Each has its even
// columns first.
void transpose(const std::array<Singles, kVectors>& columns, Singles* rows, size_t step) {
  const auto& [a, b, c, d] = columns;
  const std::array low = {__builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13),
                          __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15)};
  const std::array high = {__builtin_shufflevector(c, d, 0, 8, 1, 9, 4, 12, 5, 13),
                           __builtin_shufflevector(c, d, 2, 10, 3, 11, 6, 14, 7, 15)};
#pragma GCC unroll 4
  for (size_t row = 0; row < kQuad; ++row) {
    rows[row * step] = row % 2 == 0
                           ? __builtin_shufflevector(low[row / 2], high[row / 2], 0, 1, 8, 9, 4, 5, 12, 13)
                           : __builtin_shufflevector(low[row / 2], high[row / 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
}

// The sums are singles, as PTX allows. A product of such elements has few enough bits for one.
template <class Elements, size_t Depth>
void multiply_warp(const TileOperands* operands, size_t first) {
  constexpr size_t kParts = Elements::kParts;
  constexpr size_t kWidth = kQuad * kParts;
  Singles a[2 * Depth][kVectors][kParts];
  Singles b[Depth * kWidth];
#pragma GCC unroll 16
  for (size_t index = 0; index < 2 * Depth * kVectors; ++index)
    Elements::decode(operands->a[index / kVectors] + first + index % kVectors * kSide,
                     a[index / kVectors][index % kVectors]);
#pragma GCC unroll 2
  for (size_t tile = 0; tile < Depth; ++tile) {
    Singles columns[kVectors][kParts];
#pragma GCC unroll 4
    for (size_t vector = 0; vector < kVectors; ++vector)
      Elements::decode(operands->b[tile] + first + vector * kSide, columns[vector]);
#pragma GCC unroll 2
    for (size_t part = 0; part < kParts; ++part)
      transpose({columns[0][part], columns[1][part], columns[2][part], columns[3][part]},
                &b[tile * kWidth + part], kParts);
  }
  // A result may take the register of any operand, but only C's own lanes are still to be read. Eight rows
  // at a time keep the multipliers busy.
#pragma GCC unroll 1
  for (size_t top = 0; top < kVectors; top += 2) {
    const auto* left = reinterpret_cast<const float*>(a[0][top]);
    // Each element is broadcast as it is loaded, which costs no shuffle. The compiler must not know better.
    asm volatile("" : "+r"(left) : : "memory");
    Singles totals[kSide];
#pragma GCC unroll 4
    for (size_t pair = 0; pair < kSide / 2; ++pair) {
      const size_t lane = first + (top + pair / 2) * kSide;
      Singles even;
      Singles odd;
      std::memcpy(&even, operands->c[pair % 2 * 2] + lane, sizeof even);
      std::memcpy(&odd, operands->c[pair % 2 * 2 + 1] + lane, sizeof odd);
      totals[2 * pair] = __builtin_shufflevector(even, odd, 0, 1, 2, 3, 8, 9, 10, 11);
      totals[2 * pair + 1] = __builtin_shufflevector(even, odd, 4, 5, 6, 7, 12, 13, 14, 15);
    }
#pragma GCC unroll 16
    for (size_t inner = 0; inner < Depth * kWidth; ++inner) {
#pragma GCC unroll 8
      for (size_t row = 0; row < kSide; ++row) {
        const size_t tile = inner / kWidth * 2 + row / 2 % 2;
        const size_t vector = (tile * kVectors + row / 4) * kParts + inner % kParts;
        totals[row] += left[vector * kSide + row % 2 * kQuad + inner % kWidth / kParts] * b[inner];
      }
    }
#pragma GCC unroll 8
    for (size_t index = 0; index < kSide; ++index) {
      const Singles& upper = totals[index / 2 * 2];
      const Singles& lower = totals[index / 2 * 2 + 1];
      const Singles total = index % 2 == 0
                                ? __builtin_shufflevector(upper, lower, 0, 1, 2, 3, 8, 9, 10, 11)
                                : __builtin_shufflevector(upper, lower, 4, 5, 6, 7, 12, 13, 14, 15);
      const Singles nans = Singles{} + canonical(std::numeric_limits<float>::quiet_NaN());
      // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself.
      const Singles sums = total == total ? total : nans;
      std::memcpy(operands->d[index % kSums] + first + (top + index / kSums) * kSide, &sums, sizeof sums);
    }
  }
}

using WarpProduct = void (*)(const TileOperands*, size_t);

// `Vectorized` does not ask for F16C, and so could not inline the conversion.
template <size_t Depth>
[[gnu::flatten, gnu::target("avx2,fma,f16c")]] void multiply_halves(const TileOperands* operands,
                                                                    size_t first) {
  multiply_warp<ConvertedHalves, Depth>(operands, first);
}

template <size_t Depth>
WarpProduct product_for(Element element, VectorUnit unit) {
  const auto index = static_cast<size_t>(unit);
  if (element == Element::TF32) return Vectorized<multiply_warp<Tf32s, Depth>>::kVariants[index];
  if (element == Element::BF16) return Vectorized<multiply_warp<Pairs<from_bfloat>, Depth>>::kVariants[index];
  return unit == VectorUnit::Portable ? multiply_warp<Pairs<from_half>, Depth> : multiply_halves<Depth>;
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
  const WarpProduct multiply = (depth == 1 ? product_for<1> : product_for<2>)(shape.a, registers.unit());
  for (size_t warp = block.active().first_warp; warp < block.active().end_warp; ++warp)
    multiply(&operands, warp * kWarpSize);
}

}  // namespace cuwhy::engine
