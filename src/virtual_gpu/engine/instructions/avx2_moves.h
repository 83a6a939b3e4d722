// The moves of 32-bit lanes for which no compiler finds good vector code. All warps are full.
#pragma once

#include <array>

#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine::avx2 {

// In each warp, a lane's bytes start where those of the lane before it end.
struct Rows {
  u8* base;
  i64 per_warp;
  size_t prefetch_distance;
  Lanewise::Warps warps;
};

// A register for each of a lane's words.
void load(const std::array<u32*, 1>& registers, const Rows& rows);
void load(const std::array<u32*, 4>& registers, const Rows& rows);
void store(const std::array<const u32*, 1>& registers, const Rows& rows);
void store(const std::array<const u32*, 4>& registers, const Rows& rows);

// `results[lane] = values[sources[lane]]`, within each warp. `results` may be one of the others.
void permute(u32* results, const u32* values, const u32* sources, Lanewise::Warps warps);

}  // namespace cuwhy::engine::avx2
