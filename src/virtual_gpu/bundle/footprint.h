// The allocations that one launch reaches, with what they held before it changed them.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "virtual_gpu/engine/launch.h"

namespace cuwhy::bundle {

class Footprint final : public engine::MemoryObserver {
 public:
  // By address. The copy is empty where the launch has not written.
  using Allocations = std::map<u64, std::vector<u8>>;

  void reaching(const memory::Extent& extent, engine::AccessKind kind, u64 address) override;

  // The backward slice plants trial values, which must not be copied. It undoes its own writes.
  void stop_copying() { copying_ = false; }

  // Fails if they are more than a bundle holds.
  Result<const Allocations*> allocations() const;

 private:
  // Addresses that need nothing more done, so that workers seldom meet at the lock.
  using Settled = std::array<std::atomic<u64>, 256>;

  void add(const memory::Extent& extent, bool writes);

  Settled read_{};
  Settled written_{};
  std::mutex mutex_;
  Allocations allocations_;
  u64 bytes_ = 0;
  bool copying_ = true;
  bool out_of_memory_ = false;
};

}  // namespace cuwhy::bundle
