// What the race check keeps for a whole launch. Its workers share it.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "virtual_gpu/checks/race/history.h"
#include "virtual_gpu/checks/race/order.h"
#include "virtual_gpu/checks/race/shared_patterns.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::checks {

class RaceState {
 public:
  // One allocation's history.
  struct Allocation {
    std::atomic<Line*> lines = nullptr;  // Null while it is taken to be only read.
    std::optional<Lines> storage;
  };

  // One for each Block that runs the launch. Its cells outlive it.
  struct alignas(64) Worker {
    static constexpr u64 kIdle = 0;

    // The number of a store that is in the history, but not yet in memory.
    std::atomic<u64> store = kIdle;
    std::atomic<bool> waits = false;
    CellArena cells;
    SharedPatterns patterns;
  };

  explicit RaceState(const engine::LaunchConfig& config);

  Worker& add_worker();
  Allocation& allocation(u64 address, u64 size);
  // For a write that was not foreseen.
  Line* follow(Allocation& allocation, u64 size);
  // Until the stores that others have begun are in memory. Of two that wait for each other, one gives up.
  bool wait_for_stores(Worker& own);

  const StampFormat format;
  const bool is_triton;
  const bool has_narrow_accesses;  // Of a byte or a half, that other threads can reach.
  const bool has_async_proxy;      // Bulk stores or `wgmma`.
  const u32 epoch = Lines::new_epoch();
  Releases releases;
  std::atomic<i64> room_for_patterns = 8 << 20;
  std::atomic<bool> ran_out_of_time = false;       // A block's clock passed what a stamp can hold.
  std::atomic<bool> reached_other_blocks = false;  // Their shared memory, in a cluster.

 private:
  const std::optional<std::vector<u64>> outputs_;
  std::mutex mutex_;
  std::map<u64, Allocation> allocations_;
  std::deque<Worker> workers_;
};

}  // namespace cuwhy::checks
