// Most integers in a kernel are a base plus multiples of the lane and warp numbers. Kept in that form,
// index arithmetic costs the same for a thousand threads as for one, and an access needs one check.
#pragma once

#include <algorithm>

#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine {

// base + per_lane * (lane % 32) + per_warp * (lane / 32), modulo the register's width.
struct Affine {
  // Keeps sums over a block far from overflow.
  static constexpr i64 kLargestStride = i64{1} << 40;

  u64 base = 0;
  i64 per_lane = 0;
  i64 per_warp = 0;

  bool uniform() const { return (per_lane | per_warp) == 0; }
  u64 at(u32 lane) const { return base + per_lane * (lane % kWarpSize) + per_warp * (lane / kWarpSize); }
  bool operator==(const Affine&) const = default;
};

// The least and greatest amount that the active lanes add to the base.
struct Reach {
  i64 low = 0;
  i64 high = 0;
};

inline Reach reach_of(const Affine& value, const ActiveLanes& active) {
  const i64 low_lane = value.per_lane * active.low_bit;
  const i64 high_lane = value.per_lane * active.high_bit;
  const i64 low_warp = value.per_warp * active.first_warp;
  const i64 high_warp = value.per_warp * (active.end_warp - 1);
  return {std::min(low_lane, high_lane) + std::min(low_warp, high_warp),
          std::max(low_lane, high_lane) + std::max(low_warp, high_warp)};
}

// Computes a lanewise op of affine inputs, where the result is affine in the active lanes.
bool apply_affine(const Op& op, const Affine* const* inputs, const ActiveLanes& active, Affine& result);

}  // namespace cuwhy::engine
