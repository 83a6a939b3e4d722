// Host memory behind allocations. Large pieces are pooled, because touching fresh pages costs more than
// most kernels do.
#pragma once

#include <deque>

#include "core/support/integers.h"

namespace cuwhy::memory {

// Not thread-safe.
class BackingStore {
 public:
  BackingStore() = default;
  ~BackingStore();
  BackingStore(const BackingStore&) = delete;
  BackingStore& operator=(const BackingStore&) = delete;

  static constexpr u64 kAlignment = 64;

  // Null when the host has no memory.
  u8* take(u64 size);
  void give_back(u8* data, u64 size);

  static constexpr u64 kPage = 4096;

  // Whole pages between two inaccessible ones, so that an overrun meets no other allocation.
  static u8* map_guarded(u64 size);
  // Drops the contents but keeps the addresses from being handed out again.
  static void retire_guarded(u8* data, u64 size);
  static void unmap_guarded(u8* data, u64 size);

 private:
  struct Piece {
    u8* data;
    u64 size;
  };

  void drop_oldest();

  std::deque<Piece> pool_;  // Oldest first.
  u64 pooled_bytes_ = 0;
  u64 live_bytes_ = 0;
  u64 peak_bytes_ = 0;
};

}  // namespace cuwhy::memory
