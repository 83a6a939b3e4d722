// A set of the threads of one block. A thread is a lane of every vector that the engine computes with.
#pragma once

#include <array>
#include <bit>

#include "core/support/integers.h"

namespace cuwhy::engine {

inline constexpr u32 kWarpSize = 32;
inline constexpr u32 kMostLanes = 1024;
inline constexpr u32 kMostWarps = kMostLanes / kWarpSize;
inline constexpr u32 kFullWarp = ~0U;

// Tables, from which a loop over a warp is easier to vectorise.
template <class Lane>
inline constexpr auto kLaneBits = [] {
  std::array<Lane, kWarpSize> bits{};
  for (u32 lane = 0; lane < kWarpSize; ++lane) bits[lane] = Lane{1} << lane;
  return bits;
}();

template <class Lane>
inline constexpr auto kLaneNumbers = [] {
  std::array<Lane, kWarpSize> numbers{};
  for (u32 lane = 0; lane < kWarpSize; ++lane) numbers[lane] = lane;
  return numbers;
}();

template <class Visit>
inline void for_each_bit(u32 bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<u32>(std::countr_zero(bits)));
}

struct LaneMask {
  std::array<u32, kMostWarps> warps{};

  static LaneMask first(u32 lanes) {
    LaneMask mask;
    for (u32 warp = 0; warp < lanes / kWarpSize; ++warp) mask.warps[warp] = kFullWarp;
    if (lanes % kWarpSize != 0) mask.warps[lanes / kWarpSize] = (1U << (lanes % kWarpSize)) - 1;
    return mask;
  }

  static LaneMask only(u32 lane) {
    LaneMask mask;
    mask.add(lane);
    return mask;
  }

  bool has(u32 lane) const { return (warps[lane / kWarpSize] >> (lane % kWarpSize) & 1) != 0; }
  void add(u32 lane) { warps[lane / kWarpSize] |= 1U << (lane % kWarpSize); }

  bool empty() const {
    u32 any = 0;
    for (const u32 bits : warps) any |= bits;
    return any == 0;
  }

  u32 count() const {
    u32 total = 0;
    for (const u32 bits : warps) total += std::popcount(bits);
    return total;
  }

  // A bit for each warp that has a lane in it.
  u32 warp_bits() const {
    u32 bits = 0;
    for (u32 warp = 0; warp < kMostWarps; ++warp) bits |= (warps[warp] != 0 ? 1U : 0U) << warp;
    return bits;
  }

  // kMostLanes when empty.
  u32 lowest() const {
    for (u32 warp = 0; warp < kMostWarps; ++warp) {
      if (warps[warp] != 0) return warp * kWarpSize + std::countr_zero(warps[warp]);
    }
    return kMostLanes;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (u32 warp = 0; warp < kMostWarps; ++warp) {
      for_each_bit(warps[warp], [&](u32 bit) { visit(warp * kWarpSize + bit); });
    }
  }

  LaneMask& operator|=(const LaneMask& other) {
    for (u32 warp = 0; warp < kMostWarps; ++warp) warps[warp] |= other.warps[warp];
    return *this;
  }

  LaneMask without(const LaneMask& other) const {
    LaneMask rest;
    for (u32 warp = 0; warp < kMostWarps; ++warp) rest.warps[warp] = warps[warp] & ~other.warps[warp];
    return rest;
  }

  // The default would call memcmp.
  bool operator==(const LaneMask& other) const {
    u32 different = 0;
    for (u32 warp = 0; warp < kMostWarps; ++warp) different |= warps[warp] ^ other.warps[warp];
    return different == 0;
  }
};

// The lanes that execute an instruction, with what the fast paths ask about them.
struct ActiveLanes {
  LaneMask mask;
  u32 first_warp = 0;
  u32 end_warp = 0;  // Equal to first_warp when no lane is active.
  u32 low_bit = 0;   // The lowest and highest lane number within any warp.
  u32 high_bit = 0;
  bool dense = false;     // Every warp from the first to the last is full.
  bool everyone = false;  // No other thread of the block is still running.

  bool empty() const { return first_warp == end_warp; }
  u32 first_lane() const { return first_warp * kWarpSize + std::countr_zero(mask.warps[first_warp]); }

  void assign(const LaneMask& lanes, const LaneMask& alive, u32 warp_count) {
    mask = lanes;
    for (first_warp = 0; first_warp < warp_count && mask.warps[first_warp] == 0;) ++first_warp;
    for (end_warp = warp_count; end_warp > first_warp && mask.warps[end_warp - 1] == 0;) --end_warp;
    u32 any = 0;
    u32 all = kFullWarp;
    for (u32 warp = first_warp; warp < end_warp; ++warp) {
      any |= mask.warps[warp];
      all &= mask.warps[warp];
    }
    low_bit = std::countr_zero(any);
    high_bit = kWarpSize - 1 - std::countl_zero(any);
    dense = all == kFullWarp;
    everyone = mask == alive;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (u32 warp = first_warp; warp < end_warp; ++warp) {
      for_each_bit(mask.warps[warp], [&](u32 bit) { visit(warp * kWarpSize + bit); });
    }
  }
};

}  // namespace cuwhy::engine
