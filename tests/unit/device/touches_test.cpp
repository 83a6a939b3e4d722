#include <gtest/gtest.h>

#include <random>

#include "virtual_gpu/device/work/launch_touches.h"
#include "virtual_gpu/engine/execution/feeds.h"

namespace cuwhy::device {
namespace {

using namespace engine;

constexpr u64 kSize = 1 << 17;

class Workers {
 public:
  Workers(u32 seed, memory::AddressSpace& memory, u64 address)
      : random_(seed), address_(address), touches_(memory, nullptr, true) {
    for (Feeds& each : feeds_) each.start_launch({.observer = &touches_});
  }

  u64 below(u64 limit) { return random_() % limit; }

  // The same strides again and again, each time a step further, as the blocks of a kernel go.
  void sweep() {
    const u32 size = 1U << below(5);
    const ActiveLanes active = some_lanes();
    const i64 per_lane = size * std::array<i64, 6>{0, 1, 1, 2, -1, 9}[below(6)];
    const i64 per_warp = std::array<i64, 4>{32 * per_lane, 0, 40 * i64{size}, -64 * i64{size}}[below(4)];
    const u64 step = size * std::array<u64, 5>{1, 2, 32, 64, 33}[below(5)];
    const bool is_strided = below(3) != 0;
    const u64 jitter = is_strided ? 1 : 1 + below(2) * 5;
    u64 base = address_ + size * below(kSize / size);
    for (u64 turns = 1 + below(below(4) == 0 ? 600 : 6); turns > 0; --turns, base += step) {
      const Affine address{base, per_lane, per_warp};
      std::array<u64, kMostLanes> lanes{};
      bool is_inside = true;
      active.for_each([&](u32 lane) {
        lanes[lane] = address.at(lane) + size * below(jitter);
        is_inside &= lanes[lane] >= address_;
      });
      if (!is_inside) continue;
      active.for_each([&](u32 lane) {
        std::fill_n(expected_.begin() + static_cast<i64>(std::min(lanes[lane] - address_, kSize)), size,
                    true);
      });
      Feeds& feeds = feeds_[below(feeds_.size())];
      is_strided ? feeds.tell(address, active, size, {}, 0)
                 : feeds.tell(lanes.data(), active, 0, size, {}, 0);
    }
  }

  void expect_exact_bytes() {
    const std::vector<Touch> touches = touches_.gathered(1);
    const ByteSet bytes = touches.empty() ? ByteSet() : touches[0].bytes;
    ASSERT_LE(bytes.end(), kSize);
    for (u64 offset = 0; offset < kSize; ++offset)
      ASSERT_EQ(bytes.first_shared_with({offset, offset + 1}).has_value(), expected_[offset]) << offset;
  }

 private:
  ActiveLanes some_lanes() {
    LaneMask mask = LaneMask::first(below(2) == 0 ? 64 : 1 + below(128));
    if (below(4) == 0) mask.warps[0] &= random_() | 1;
    ActiveLanes active;
    active.assign(mask, mask, 4);
    return active;
  }

  std::mt19937 random_;
  u64 address_;
  LaunchTouches touches_;
  std::array<Feeds, 2> feeds_;
  std::vector<bool> expected_ = std::vector<bool>(kSize + 16);
};

TEST(Touches, AreExactlyTheBytesOfTheAccesses) {
  memory::AddressSpace memory;
  const u64 address =
      memory.allocate(memory::Kind::Device, 0, kSize, nullptr).value_or(memory::Extent{}).address;
  ASSERT_NE(address, 0);
  for (u32 seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Workers workers(seed, memory, address);
    for (u64 sweeps = 1 + workers.below(5); sweeps > 0; --sweeps) workers.sweep();
    workers.expect_exact_bytes();
  }
}

}  // namespace
}  // namespace cuwhy::device
