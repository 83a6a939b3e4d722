// Gathers what a launch touches, from all its workers.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <mutex>

#include "virtual_gpu/device/work/touch_feed.h"

namespace cuwhy::device {

class LaunchTouches final : public engine::MemoryObserver {
 public:
  // `next` is told of the allocations too.
  LaunchTouches(const memory::AddressSpace& memory, engine::MemoryObserver* next, bool exact);

  void reaching(const memory::Extent& extent, engine::AccessKind kind, u64 address) override;
  engine::ByteFeed* new_feed() override;

  bool is_exact() const { return is_exact_; }
  std::vector<Touch> gathered(u64 threads);

 private:
  struct Entry {
    memory::Extent extent;
    Use use{};
    std::optional<TouchedBytes> bytes;
    std::atomic<u64> lowest_seen =
        ~u64{0};  // Without `bytes`: of the offsets at which the workers first came.
  };

  Entry& entry_for(const memory::Extent& extent, Use use);

  const memory::AddressSpace& memory_;
  engine::MemoryObserver* next_;
  const bool is_exact_;
  std::deque<TouchFeed> feeds_;
  std::array<std::atomic<Entry*>, 64> recent_{};  // So that workers seldom meet at the lock.
  std::mutex mutex_;
  std::map<std::pair<u64, Use>, Entry> entries_;
};

}  // namespace cuwhy::device
