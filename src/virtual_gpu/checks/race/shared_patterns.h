// Between two barriers, most blocks use their shared memory exactly as an earlier one did, or only read it,
// or only count in it. Such accesses are harmless, and need a history only if something else follows them.
#pragma once

#include <atomic>
#include <deque>
#include <unordered_map>

#include "virtual_gpu/checks/race/history.h"
#include "virtual_gpu/checks/race/order.h"
#include "virtual_gpu/engine/execution/access.h"

namespace cuwhy::checks {

class SharedPatterns {
 public:
  // All that decides whether an access is harmless, given those before it. Times count from the last barrier.
  struct Step {
    Stamp stamp = 0;  // Without block and thread.
    engine::MemoryAccess access;
    engine::ActiveLanes active;
    std::vector<u8*> pointers;
    std::array<u32, engine::kMostWarps> warps_met{};
    std::vector<Step*> followers;
  };

  // What the block has just passed no longer matters.
  void start_at_barrier() {
    is_lost_ = false;
    at_ = nullptr;
    skipped_.clear();
    kinds_ = 0;
    copies_in_use_ = copied_lanes_ = 0;
  }
  // True if the access is known to be harmless here. It then joins those that were skipped.
  bool skips(Stamp stamp, const engine::MemoryAccess& access, const engine::ActiveLanes& active,
             const Order& order);
  // For the history, which must have them before any other.
  std::vector<const Step*>& skipped() { return skipped_; }
  // The access that was not skipped has met nothing. `room` is the launch's, in bytes.
  void learn(Stamp stamp, const engine::MemoryAccess& access, const engine::ActiveLanes& active,
             const Order& order, std::atomic<i64>& room);
  void give_up_until_barrier() { is_lost_ = true; }

 private:
  static constexpr size_t kMostVariants = 8;

  bool repeats(Stamp stamp, const engine::MemoryAccess& access, const engine::ActiveLanes& active,
               const Order& order);
  std::vector<Step*>& followers(Stamp stamp) { return at_ != nullptr ? at_->followers : first_steps_[stamp]; }

  std::deque<Step> steps_;
  std::unordered_map<Stamp, std::vector<Step*>> first_steps_;
  std::vector<const Step*> skipped_;
  std::deque<Step> copies_;  // Of skipped accesses that follow no pattern.
  size_t copies_in_use_ = 0;
  size_t copied_lanes_ = 0;
  u32 kinds_ = 0;  // A bit for each kind of access since the barrier.
  Step* at_ = nullptr;
  bool is_lost_ = false;
};

}  // namespace cuwhy::checks
