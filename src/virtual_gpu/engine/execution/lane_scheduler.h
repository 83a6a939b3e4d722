// Where each thread of a block is. Threads at the same basic block run together, and the earliest block
// runs first, which brings diverged threads together again.
#pragma once

#include <vector>

#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::engine {

struct Group {
  u32 block = 0;  // A basic block.
  LaneMask lanes;
};

// Groups in order, one to a basic block.
class GroupQueue {
 public:
  bool empty() const { return groups_.empty(); }
  void clear() { groups_.clear(); }
  const Group& earliest() const { return groups_.back(); }
  void pop() { groups_.pop_back(); }
  const std::vector<Group>& all() const { return groups_; }

  void add(u32 block, const LaneMask& lanes) {
    auto place = groups_.end();
    while (place != groups_.begin() && std::prev(place)->block < block) --place;
    if (place != groups_.begin() && std::prev(place)->block == block) {
      std::prev(place)->lanes |= lanes;
    } else {
      groups_.insert(place, {block, lanes});
    }
  }

  // Removes the lanes at this basic block, and returns them.
  LaneMask take(u32 block) {
    LaneMask lanes;
    std::erase_if(groups_, [&](const Group& group) {
      if (group.block == block) lanes = group.lanes;
      return group.block == block;
    });
    return lanes;
  }

  void move_to(GroupQueue& other) {
    for (const Group& group : groups_) other.add(group.block, group.lanes);
    clear();
  }

 private:
  std::vector<Group> groups_;  // The earliest is the last.
};

class LaneScheduler {
 public:
  static constexpr u32 kBarriers = 16;

  void start(const Program& program, const LaneMask& threads);

  const LaneMask& alive() const { return alive_; }
  void resume(u32 block, const LaneMask& lanes);
  void retire(const LaneMask& lanes);

  // The lanes arrive at a barrier, and wait to go on at `block` unless it is kNone.
  // `expected` is a number of threads, or 0 for all that are alive. `votes` are for `bar.red`.
  void arrive(u32 barrier, u32 expected, const LaneMask& lanes, u32 block, const LaneMask* votes);
  bool all_barriers_idle() const { return busy_barriers_ == 0; }
  bool barrier_idle(u32 barrier) const { return (busy_barriers_ >> barrier & 1) == 0; }

  struct Tally {
    u16 votes = 0;
    u16 voters = 0;
  };
  // Of the barrier that last released this lane.
  Tally tally(u32 lane) const { return tallies_[lane]; }

  // The earliest group that waits at a barrier or for its warp.
  Group first_blocked() const;
  u64 fingerprint() const;

  // Then a barrier changes `after_grid_wait`, which compiled code does not do.
  bool differ_in_grid_wait() const {
    return after_grid_wait != 0 && (alive_.warp_bits() & ~after_grid_wait) != 0;
  }
  bool any_after_grid_wait(const LaneMask& lanes) const {
    return after_grid_wait != 0 && (after_grid_wait & lanes.warp_bits()) != 0;
  }

  u32 after_grid_wait = 0;  // The warps that come after a `griddepcontrol.wait`, their own or another's.
  bool grid_wait_is_signalled = false;  // One of them has done what a polling warp could see.
  LaneMask at_cluster_barrier;          // They have arrived, in a phase that is not yet complete.
  GroupQueue ready;
  GroupQueue gathering;  // Waiting for other lanes of their warps.
  GroupQueue yielded;    // Spun for a while, and ready again when all others had their turn.

 private:
  struct Barrier {
    LaneMask arrived;
    LaneMask votes;
    u32 expected = 0;
    bool counts_votes = false;
    bool is_after_grid_wait = false;
    GroupQueue waiting;
  };

  void release_if_complete(u32 number);

  const Program* program_ = nullptr;
  LaneMask alive_;

  std::array<Barrier, kBarriers> barriers_;
  u32 busy_barriers_ = 0;
  std::array<Tally, kMostLanes> tallies_{};
};

}  // namespace cuwhy::engine
