// Happens-before, as one block sees it. The block has a clock that each synchronisation advances, and an
// access is known by its thread and its time. What passes through memory or a partial barrier is kept for a
// whole warp, not for each lane.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "virtual_gpu/checks/race/knowledge.h"
#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::checks {

// What has been released to each address.
class Releases {
 public:
  bool empty() const { return !any_.load(); }
  void add(u64 address, const View& view);
  View at(u64 address) const;
  void clear();

 private:
  std::atomic<bool> any_ = false;
  mutable std::mutex mutex_;
  std::unordered_map<u64, View> views_;
};

class Order {
 public:
  void start_block(u64 block, u32 warps, Releases& device);

  // The time of an access that these lanes make now.
  u32 stamp(const engine::ActiveLanes& active) {
    stamped_ = true;
    stamped_warps_ |= (u64{1} << active.end_warp) - (u64{1} << active.first_warp);
    return now_;
  }
  // Every thread knows of all that the block did before this time.
  u32 block_until() const { return block_until_; }
  u32 warp_until(u32 warp) const { return warps_[warp].until; }
  // By the synchronisation of its own warp or block, which is quick to ask.
  bool knows_locally(u32 thread, u32 other_thread, u32 time) const {
    const Warp& warp = warps_[thread / engine::kWarpSize];
    if (time < block_until_ || thread == other_thread) return true;
    if ((thread ^ other_thread) >= engine::kWarpSize) return false;
    return time < warp.until ||
           (!lanes_until_.empty() && time < lanes_until_[thread][other_thread % engine::kWarpSize]);
  }
  bool knows_through_views(u32 thread, const Moment& access, u64 effort = Search::kToTheEnd);
  // The same, where a relaxed read of a flag counts too.
  bool knows_by_polling(u32 thread, const Moment& access);
  bool parts_of_warps_have_met() const { return !lanes_until_.empty(); }
  bool has_more_than_block_barriers() const { return has_views_ || warps_have_met_; }

  void meet_in_warp(u32 warp, u32 members, u32 alive);
  void meet_in_block();
  // A barrier that does not hold all threads: each warp gives its view, and those that waited learn them all.
  View view_of(u32 warp);
  void learn(u32 warp, const View& view, bool acquires = true);

  void fence(u32 warp, bool block_scope);
  bool has_fenced() const { return has_fenced_; }
  // A strong write passes on what its warp knew at its last fence, or knows now if it releases.
  void write(u32 warp, u64 address, engine::Ordering ordering);
  // A strong read learns that. Unless it acquires, a later fence must.
  bool may_learn() const { return !in_block_.empty() || !device_->empty(); }
  void read(u32 warp, u64 address, engine::Ordering ordering);

 private:
  struct Warp {
    u32 until = 0;
    View seen;
    View fenced_in_block;
    View fenced_on_device;
    View polled_in_block;  // And not yet acquired.
    View polled_on_device;
    u64 released_to = 0;  // Since the last fence. A loop that spins must not make the graph grow.
  };

  std::span<Warp> in_use() { return std::span(warps_).first(warp_count_); }
  u32 tick();
  View join_all(View Warp::*member) const;
  View join_fenced() const;

  u64 block_ = 0;
  u32 warp_count_ = 0;
  Releases* device_ = nullptr;
  Releases in_block_;
  u32 now_ = 1;
  u32 block_until_ = 0;
  bool stamped_ = false;
  u32 stamped_warps_ = 0;  // Since the last full barrier.
  View idle_view_;         // The last of a warp that is not among them.
  bool has_fenced_ = false;
  bool has_views_ = false;
  bool views_changed_ = false;  // Since the last full barrier, as is the next.
  bool warps_have_met_ = false;
  std::array<Warp, engine::kMostWarps> warps_;
  std::vector<std::array<u32, engine::kWarpSize>> lanes_until_;  // By thread, once part of a warp has met.
  std::unordered_map<View, std::array<u32, 2>> learned_by_;      // A bit for each warp: polled, and acquired.
  std::array<Search, engine::kMostWarps> searches_;
  Search polled_search_;
};

}  // namespace cuwhy::checks
