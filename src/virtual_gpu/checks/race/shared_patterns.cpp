#include "virtual_gpu/checks/race/shared_patterns.h"

#include <algorithm>

namespace cuwhy::checks {
namespace {

using engine::ActiveLanes;
using engine::kWarpSize;
using engine::MemoryAccess;

u32 met_since_barrier(const Order& order, u32 warp) {
  return std::max(order.warp_until(warp), order.block_until()) - order.block_until();
}

bool is_same(const SharedPatterns::Step& step, const MemoryAccess& access, const ActiveLanes& active,
             const Order& order) {
  const engine::Targets& known = step.access.targets;
  const engine::Targets& now = access.targets;
  if (step.access.region.data != access.region.data || step.access.size != access.size ||
      known.strided != now.strided || known.base != now.base || known.per_lane != now.per_lane ||
      known.per_warp != now.per_warp || step.active.first_warp != active.first_warp ||
      step.active.end_warp != active.end_warp)
    return false;
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    if (step.active.mask.warps[warp] != active.mask.warps[warp] ||
        step.warps_met[warp] != met_since_barrier(order, warp))
      return false;
  }
  if (now.strided) return true;
  const size_t first = size_t{active.first_warp} * kWarpSize;
  if (active.dense)
    return std::equal(known.pointers + first, known.pointers + step.pointers.size(), now.pointers + first);
  bool same = true;
  active.for_each([&](u32 lane) { same &= known.pointers[lane] == now.pointers[lane]; });
  return same;
}

void copy_into(SharedPatterns::Step& step, Stamp stamp, const MemoryAccess& access,
               const ActiveLanes& active) {
  step.stamp = stamp;
  step.access = access;
  step.active = active;
  const size_t lanes = access.targets.strided ? 0 : size_t{active.end_warp} * kWarpSize;
  step.pointers.assign(access.targets.pointers, access.targets.pointers + lanes);
  step.access.targets.pointers = step.pointers.data();
}

}  // namespace

bool SharedPatterns::skips(Stamp stamp, const MemoryAccess& access, const ActiveLanes& active,
                           const Order& order) {
  enum Kind : u32 { kRead = 1, kAtomic = 2, kOther = 4 };
  constexpr size_t kMostCopiedLanes = 1 << 17;
  kinds_ |= (stamp & kWrites) == 0 ? kRead : (stamp & (kStrong | kVolatile)) == kStrong ? kAtomic : kOther;
  if (repeats(stamp, access, active, order)) return true;
  copied_lanes_ += size_t{active.end_warp} * kWarpSize;
  if (!is_lost_ || (kinds_ != kRead && kinds_ != kAtomic) || copied_lanes_ > kMostCopiedLanes ||
      access.lane != MemoryAccess::kAllActive)
    return false;
  if (copies_in_use_ == copies_.size()) copies_.emplace_back();
  Step& copy = copies_[copies_in_use_++];
  copy_into(copy, stamp, access, active);
  skipped_.push_back(&copy);
  return true;
}

bool SharedPatterns::repeats(Stamp stamp, const MemoryAccess& access, const ActiveLanes& active,
                             const Order& order) {
  is_lost_ |= access.lane != MemoryAccess::kAllActive || order.parts_of_warps_have_met();
  if (is_lost_) return false;
  const std::vector<Step*>& known = followers(stamp);
  for (Step* step : known) {
    if (step->stamp != stamp || !is_same(*step, access, active, order)) continue;
    skipped_.push_back(at_ = step);
    return true;
  }
  // Its addresses depend on the data.
  is_lost_ = known.size() == kMostVariants;
  return false;
}

void SharedPatterns::learn(Stamp stamp, const MemoryAccess& access, const ActiveLanes& active,
                           const Order& order, std::atomic<i64>& room) {
  if (is_lost_ || (is_lost_ = room.load(std::memory_order_relaxed) <= 0)) return;
  Step& step = steps_.emplace_back();
  copy_into(step, stamp, access, active);
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp)
    step.warps_met[warp] = met_since_barrier(order, warp);
  room -= static_cast<i64>(sizeof step + step.pointers.size() * sizeof(u8*));
  followers(stamp).push_back(&step);
  at_ = &step;
}

}  // namespace cuwhy::checks
