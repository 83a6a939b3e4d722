#include "virtual_gpu/engine/execution/feeds.h"

#include <cstdlib>

namespace cuwhy::engine {
namespace {

Stripes stripes_of(u64 first, i64 step, u64 count, u32 size) {
  const u64 stride = std::abs(step);
  const u64 begin = step < 0 ? first - (count - 1) * stride : first;
  if (stride <= size || count == 1) return {begin, (count - 1) * stride + size};
  return {begin, size, stride, count};
}

void feed_strided(ByteFeed& feed, const Affine& address, const ActiveLanes& active, u32 size,
                  ByteFeed::Manner manner) {
  if (active.dense && address.per_warp == address.per_lane * kWarpSize) {
    const u64 lanes = u64{active.end_warp - active.first_warp} * kWarpSize;
    return feed.add(stripes_of(address.at(active.first_warp * kWarpSize), address.per_lane, lanes, size),
                    manner);
  }
  if (active.dense && static_cast<u64>(address.per_lane) <= size) {
    return feed.add(
        stripes_of(address.at(active.first_warp * kWarpSize), address.per_warp,
                   active.end_warp - active.first_warp, address.per_lane * (kWarpSize - 1) + size),
        manner);
  }
  for (u32 warp = active.first_warp; warp < active.end_warp; ++warp) {
    for (u64 bits = active.mask.warps[warp]; bits != 0; bits &= bits + (bits & -bits)) {
      const u32 lowest = std::countr_zero(bits);
      feed.add(stripes_of(address.at(warp * kWarpSize + lowest), address.per_lane,
                          std::countr_one(bits >> lowest), size),
               manner);
    }
  }
}

ActiveLanes without_warps(const ActiveLanes& active, u32 warps) {
  LaneMask lanes = active.mask;
  for_each_bit(warps, [&](u32 warp) { lanes.warps[warp] = 0; });
  ActiveLanes rest;
  rest.assign(lanes, active.mask, active.end_warp);
  return rest;
}

}  // namespace

void Feeds::start_launch(const LaunchConfig& config) {
  all_ = config.observer != nullptr ? config.observer->new_feed() : nullptr;
  early_ = config.early_observer != nullptr ? config.early_observer->new_feed() : nullptr;
}

void Feeds::tell(const Affine& address, const ActiveLanes& active, u32 size, Manner manner, u32 waited) {
  feed_strided(*all_, address, active, size, manner);
  if (early_ == nullptr) return;
  if (const ActiveLanes rest = without_warps(active, waited); !rest.empty())
    feed_strided(*early_, address, rest, size, manner);
}

void Feeds::tell(const u64* addresses, const ActiveLanes& active, u64 offset, u32 size, Manner manner,
                 u32 waited) {
  all_->add(addresses, active, offset, size, manner);
  if (early_ != nullptr) early_->add(addresses, without_warps(active, waited), offset, size, manner);
}

void Feeds::tell(const Stripes& stripes, u32 lane, Manner manner, u32 waited) {
  all_->add(stripes, manner);
  if (early_ != nullptr && (waited >> lane / kWarpSize & 1) == 0) early_->add(stripes, manner);
}

}  // namespace cuwhy::engine
