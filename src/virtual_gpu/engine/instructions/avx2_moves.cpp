#include "virtual_gpu/engine/instructions/avx2_moves.h"

#include <immintrin.h>

#include <algorithm>

#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/vector_unit.h"

#define CUWHY_AVX2 [[gnu::target("avx2")]]

namespace cuwhy::engine::avx2 {
namespace {

constexpr size_t kWidth = 8;
constexpr size_t kParts = kWarpSize / kWidth;

// As floats, which have the shuffles. No value is computed with.
CUWHY_AVX2 __m256 read(const void* words) { return _mm256_loadu_ps(static_cast<const float*>(words)); }
CUWHY_AVX2 void write(void* words, __m256 value) { _mm256_storeu_ps(static_cast<float*>(words), value); }

// Of the 4 by 4 words in the low halves, and likewise in the high ones.
CUWHY_AVX2 void transpose(__m256 (&rows)[4]) {
  const __m256 a = _mm256_unpacklo_ps(rows[0], rows[1]);
  const __m256 b = _mm256_unpackhi_ps(rows[0], rows[1]);
  const __m256 c = _mm256_unpacklo_ps(rows[2], rows[3]);
  const __m256 d = _mm256_unpackhi_ps(rows[2], rows[3]);
  rows[0] = _mm256_shuffle_ps(a, c, 0x44);
  rows[1] = _mm256_shuffle_ps(a, c, 0xEE);
  rows[2] = _mm256_shuffle_ps(b, d, 0x44);
  rows[3] = _mm256_shuffle_ps(b, d, 0xEE);
}

// Calls `move(first_lane, words)` for each eight lanes.
template <size_t Words, class Move>
CUWHY_AVX2 void for_each_part(const Rows& rows, Move move) {
  const i64 per_warp = rows.per_warp;
  const size_t ahead = rows.prefetch_distance;
  const size_t end = size_t{rows.warps.end} * kWarpSize;
  u8* start = rows.base + per_warp * rows.warps.first;
  for (size_t first = size_t{rows.warps.first} * kWarpSize; first < end; first += kWarpSize) {
    if (ahead != 0) prefetch<Words * sizeof(u32) * kWarpSize>(start + ahead);
#pragma GCC unroll 4
    for (size_t lane = 0; lane < kWarpSize; lane += kWidth)
      move(first + lane, reinterpret_cast<float*>(start) + lane * Words);
    start += per_warp;
  }
}

template <size_t Words>
struct Loader {
  std::array<u32*, Words> to;

  CUWHY_AVX2 void operator()(size_t lane, const float* words) const {
    if constexpr (Words == 1) {
      write(to[0] + lane, read(words));
    } else {
      __m256 rows[Words];
#pragma GCC unroll 4
      for (size_t row = 0; row < Words; ++row)
        rows[row] = _mm256_loadu2_m128(words + 4 * row + 16, words + 4 * row);
      transpose(rows);
#pragma GCC unroll 4
      for (size_t row = 0; row < Words; ++row) write(to[row] + lane, rows[row]);
    }
  }
};

template <size_t Words>
struct Storer {
  std::array<const u32*, Words> from;

  CUWHY_AVX2 void operator()(size_t lane, float* words) const {
    if constexpr (Words == 1) {
      write(words, read(from[0] + lane));
    } else {
      __m256 rows[Words];
#pragma GCC unroll 4
      for (size_t row = 0; row < Words; ++row) rows[row] = read(from[row] + lane);
      transpose(rows);
      write(words, _mm256_permute2f128_ps(rows[0], rows[1], 0x20));
      write(words + kWidth, _mm256_permute2f128_ps(rows[2], rows[3], 0x20));
      write(words + 2 * kWidth, _mm256_permute2f128_ps(rows[0], rows[1], 0x31));
      write(words + 3 * kWidth, _mm256_permute2f128_ps(rows[2], rows[3], 0x31));
    }
  }
};

CUWHY_AVX2 __m256i read_lanes(const u32* lanes) { return _mm256_castps_si256(read(lanes)); }

CUWHY_AVX2 void permute_any(u32* results, const u32* values, const u32* sources) {
  const __m256 a = read(values);
  const __m256 b = read(values + kWidth);
  const __m256 c = read(values + 2 * kWidth);
  const __m256 d = read(values + 3 * kWidth);
#pragma GCC unroll 4
  for (size_t lane = 0; lane < kWarpSize; lane += kWidth) {
    const __m256i source = read_lanes(sources + lane);
    const __m256 is_odd_part = _mm256_castsi256_ps(_mm256_slli_epi32(source, 28));
    const __m256 is_high_half = _mm256_castsi256_ps(_mm256_slli_epi32(source, 27));
    const __m256 low = _mm256_blendv_ps(_mm256_permutevar8x32_ps(a, source),
                                        _mm256_permutevar8x32_ps(b, source), is_odd_part);
    const __m256 high = _mm256_blendv_ps(_mm256_permutevar8x32_ps(c, source),
                                         _mm256_permutevar8x32_ps(d, source), is_odd_part);
    write(results + lane, _mm256_blendv_ps(low, high, is_high_half));
  }
}

}  // namespace

[[gnu::flatten]] CUWHY_AVX2 void load(const std::array<u32*, 1>& registers, const Rows& rows) {
  for_each_part<1>(rows, Loader<1>{registers});
}

[[gnu::flatten]] CUWHY_AVX2 void load(const std::array<u32*, 4>& registers, const Rows& rows) {
  for_each_part<4>(rows, Loader<4>{registers});
}

[[gnu::flatten]] CUWHY_AVX2 void store(const std::array<const u32*, 1>& registers, const Rows& rows) {
  for_each_part<1>(rows, Storer<1>{registers});
}

[[gnu::flatten]] CUWHY_AVX2 void store(const std::array<const u32*, 4>& registers, const Rows& rows) {
  for_each_part<4>(rows, Storer<4>{registers});
}

[[gnu::flatten]] CUWHY_AVX2 void permute(u32* results, const u32* values, const u32* sources,
                                         Lanewise::Warps warps) {
  const size_t end = size_t{warps.end} * kWarpSize;
  for (size_t first = size_t{warps.first} * kWarpSize; first < end; first += kWarpSize) {
    // Mostly, each eight lanes read among eight neighbours, which start at their first or last one's source.
    __m256 parts[kParts];
    __m256i beyond = _mm256_setzero_si256();
#pragma GCC unroll 4
    for (size_t part = 0; part < kParts; ++part) {
      const u32* own = sources + first + part * kWidth;
      const u32 start = std::min({own[0], own[kWidth - 1], u32{kWarpSize - kWidth}});
      const __m256i within = _mm256_sub_epi32(read_lanes(own), _mm256_set1_epi32(static_cast<i32>(start)));
      beyond = _mm256_or_si256(beyond, within);
      parts[part] = _mm256_permutevar8x32_ps(read(values + first + start), within);
    }
    if (_mm256_testz_si256(beyond, _mm256_set1_epi32(-static_cast<i32>(kWidth))) == 0) {
      permute_any(results + first, values + first, sources + first);
      continue;
    }
#pragma GCC unroll 4
    for (size_t part = 0; part < kParts; ++part) write(results + first + part * kWidth, parts[part]);
  }
}

}  // namespace cuwhy::engine::avx2
