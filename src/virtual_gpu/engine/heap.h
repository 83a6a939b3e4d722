// What device code allocates with `malloc` and `new`. Each piece is an allocation with bounds of its own.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::engine {

// Safe to use from many threads.
class Heap {
 public:
  // 0 if it does not fit under `limit`.
  u64 allocate(memory::AddressSpace& memory, int device, u64 size);
  // False unless this is the start of a live piece.
  bool free(u64 address);
  // Other blocks may still hold a freed piece's bytes, so they go only here, when no block runs.
  void release_freed(memory::AddressSpace& memory);

  bool owns(u64 address) const;
  bool awaits_release(u64 address) const { return has_freed_ && is_among_freed(address); }

  u64 limit = 8 << 20;
  // Either may be empty. They are called from the workers.
  std::function<void(const memory::Extent&)> on_allocation;
  std::function<void(u64 address)> on_release;

 private:
  bool is_among_freed(u64 address) const;

  mutable std::mutex mutex_;
  std::unordered_map<u64, u64> sizes_;  // By address.
  std::unordered_set<u64> freed_;
  std::atomic<bool> has_freed_ = false;
  u64 used_ = 0;
};

}  // namespace cuwhy::engine
