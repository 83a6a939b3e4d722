#include "virtual_gpu/checks/race/order.h"

#include <algorithm>
#include <utility>

#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {

using engine::for_each_bit;
using engine::kWarpSize;

void Releases::add(u64 address, const View& view) {
  const std::lock_guard lock(mutex_);
  View& held = views_[address];
  if (held && held->parents.front() == view) return;
  const auto joined = std::make_shared<Knowledge>(Moment{}, 0, std::vector{view, held});
  joined->index = held ? held->index : std::make_shared<ReleaseIndex>();
  joined->turn = joined->index->add(*view);
  held = joined;
  any_ = true;
}

View Releases::at(u64 address) const {
  if (empty()) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto found = views_.find(address);
  return found == views_.end() ? nullptr : found->second;
}

void Releases::clear() {
  if (empty()) return;
  views_.clear();
  any_ = false;
}

void Order::start_block(u64 block, u32 warps, Releases& device) {
  block_ = block;
  device_ = &device;
  if (has_views_) {
    std::ranges::fill(in_use(), Warp{});
    in_block_.clear();
    learned_by_.clear();
    if (polled_search_.root()) polled_search_.restart(nullptr);
    for (Search& search : searches_) {
      if (search.root()) search.restart(nullptr);
    }
  }
  for (Warp& warp : in_use()) warp.until = 0;
  warp_count_ = warps;
  lanes_until_.clear();
  now_ = 1;
  block_until_ = stamped_warps_ = 0;
  idle_view_ = nullptr;
  stamped_ = has_fenced_ = has_views_ = views_changed_ = warps_have_met_ = false;
}

// Every access so far is earlier than the result.
u32 Order::tick() {
  if (std::exchange(stamped_, false)) ++now_;
  return now_;
}

bool Order::knows_through_views(u32 thread, const Moment& access, u64 effort) {
  const View& seen = warps_[thread / kWarpSize].seen;
  if (!seen) return false;
  Search* search = &searches_[thread / kWarpSize];
  if (search->root() != seen) {
    const auto shared = std::ranges::find(searches_, seen, &Search::root);
    if (shared != searches_.end()) return shared->finds(access, effort);
    search->restart(seen);
  }
  return search->finds(access, effort);
}

bool Order::knows_by_polling(u32 thread, const Moment& access) {
  const View& seen = warps_[thread / kWarpSize].seen;
  if (!seen || !seen->leads_to_unacquired) return false;
  if (polled_search_.root() != seen) polled_search_.restart(seen, true);
  return polled_search_.finds(access, Search::kToTheEnd);
}

void Order::meet_in_warp(u32 warp, u32 members, u32 alive) {
  const u32 now = tick();
  warps_have_met_ = true;
  if (members == engine::kFullWarp || members == alive) {
    warps_[warp].until = now;
    return;
  }
  lanes_until_.resize(engine::kMostLanes);
  auto* lanes = &lanes_until_[size_t{warp} * kWarpSize];
  std::array<u32, kWarpSize> merged{};
  for_each_bit(members, [&](u32 member) {
    for (u32 lane = 0; lane < kWarpSize; ++lane) merged[lane] = std::max(merged[lane], lanes[member][lane]);
  });
  for_each_bit(members, [&](u32 member) { merged[member] = now; });
  for_each_bit(members, [&](u32 member) { lanes[member] = merged; });
}

View Order::join_all(View Warp::*member) const {
  std::vector<View> views;
  for (const Warp& warp : std::span(warps_).first(warp_count_)) {
    if (warp.*member && std::ranges::count(views, warp.*member) == 0) views.push_back(warp.*member);
  }
  if (views.size() > 1) return std::make_shared<Knowledge>(Moment{}, 0, std::move(views));
  return views.empty() ? nullptr : views.front();
}

// What all warps have fenced is said once for the block, so that a search need not visit each.
View Order::join_fenced() const {
  const View all = join_all(&Warp::fenced_on_device);
  u32 until = ~0U;
  for (const Warp& warp : std::span(warps_).first(warp_count_))
    until = std::min(until, warp.fenced_on_device ? warp.fenced_on_device->until.time : 0);
  if (until == 0 || all->until.time != 0) return all;
  return std::make_shared<Knowledge>(Moment{block_, 0, until}, until, std::vector{all});
}

// Much code has every thread fence, and after a barrier one of them raise the flag.
void Order::meet_in_block() {
  block_until_ = tick();
  stamped_warps_ = 0;
  idle_view_ = nullptr;
  warps_have_met_ = false;
  if (!std::exchange(views_changed_, false)) return;
  std::ranges::fill(in_use(), Warp{.seen = join_all(&Warp::seen),
                                   .fenced_on_device = join_fenced(),
                                   .polled_on_device = join_all(&Warp::polled_on_device)});
}

View Order::view_of(u32 warp) {
  has_views_ = views_changed_ = true;
  const View& seen = warps_[warp].seen;
  const u32 now = tick();
  // Where all threads fence, most warps have done nothing that the last barrier does not cover.
  const bool is_idle = (stamped_warps_ >> warp & 1) == 0 && !seen;
  if (is_idle && idle_view_ && idle_view_->until.time == now) return idle_view_;
  View view = std::make_shared<Knowledge>(Moment{block_, warp, now}, block_until_,
                                          seen ? std::vector{seen} : std::vector<View>{});
  if (is_idle) idle_view_ = view;
  return view;
}

void Order::learn(u32 warp, const View& view, bool acquires) {
  if (!view) return;
  has_views_ = true;
  u32& warps = learned_by_[view][acquires ? 1 : 0];
  if ((warps >> warp & 1) != 0) return;
  warps |= 1U << warp;
  warps_[warp].seen = join(
      warps_[warp].seen, acquires ? view : std::make_shared<Knowledge>(Moment{}, 0, std::vector{view}, true));
  views_changed_ = true;
}

void Order::fence(u32 warp, bool block_scope) {
  Warp& state = warps_[warp];
  learn(warp, std::exchange(state.polled_in_block, nullptr));
  if (!block_scope) learn(warp, std::exchange(state.polled_on_device, nullptr));
  state.fenced_in_block = view_of(warp);
  if (!block_scope) state.fenced_on_device = state.fenced_in_block;
  state.released_to = 0;
  has_fenced_ = true;
}

void Order::write(u32 warp, u64 address, engine::Ordering ordering) {
  Warp& state = warps_[warp];
  if (!ordering.releases && std::exchange(state.released_to, address) == address) return;
  const View in_block = ordering.releases ? view_of(warp) : state.fenced_in_block;
  const View& on_device = ordering.releases ? in_block : state.fenced_on_device;
  if (in_block) in_block_.add(address, in_block);
  if (on_device && !ordering.block_scope && !engine::is_in_window(address)) device_->add(address, on_device);
}

void Order::read(u32 warp, u64 address, engine::Ordering ordering) {
  const auto take = [&](const View& view, View& polled) {
    const View before = warps_[warp].seen;
    learn(warp, view, ordering.acquires);
    if (!ordering.acquires && warps_[warp].seen != before) polled = join(polled, view);
  };
  take(in_block_.at(address), warps_[warp].polled_in_block);
  if (!ordering.block_scope && !engine::is_in_window(address))
    take(device_->at(address), warps_[warp].polled_on_device);
}

}  // namespace cuwhy::checks
