// Moves the bytes of loads and stores between memory and registers.
#pragma once

#include <algorithm>

#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine {

// For `count` elements of this type a lane; null if there is no such access. In `Op::detail`, kIndivisible
// asks that other threads see all elements of a lane change at once.
Handler load_handler(ptx::Type type, u32 count);
Handler store_handler(ptx::Type type, u32 count);

inline constexpr u32 kIndivisible = 1;

// How the bytes of an access lie, once they have been located.
struct Strides {
  ActiveLanes active;
  i64 per_lane;
  i64 per_warp;
  bool global;
};

// Only moves the bytes of a load or a store of up to four elements, with a register's lanes for each.
using Mover = void (*)(const Strides* strides, u8* base, void* first, void* second, void* third,
                       void* fourth);
Mover mover_of(const Op& op);

// The next blocks mostly go on where this one ends. Their memory can arrive while this one computes.
inline size_t prefetch_distance(size_t size, i64 per_warp, const ActiveLanes& active) {
  constexpr i64 kLeast = 4096;
  constexpr i64 kLongestRow = 16 << 10;
  const i64 row = per_warp > kLongestRow ? 0 : per_warp;
  return std::max(kLeast, std::max<i64>(size * kWarpSize, row) * active.end_warp);
}

}  // namespace cuwhy::engine
