// Device memory that has no address of its own: what cuMemCreate makes.
#pragma once

#include <atomic>
#include <memory>

#include "core/support/integers.h"

namespace cuwhy::memory {

inline constexpr u64 kGranularity = 2 << 20;

// Shared anonymous pages, which the host can show at several addresses without a file descriptor.
class PhysicalMemory {
 public:
  // Counts in `bytes_in_use` for as long as it lives. Null when the host has no room.
  static std::shared_ptr<PhysicalMemory> create(int device, u64 size, std::atomic<u64>& bytes_in_use);

  ~PhysicalMemory();
  PhysicalMemory(const PhysicalMemory&) = delete;
  PhysicalMemory& operator=(const PhysicalMemory&) = delete;

  // Puts its first bytes in place of the host's pages there.
  bool show_at(u8* place, u64 bytes) const;

  int device() const { return device_; }
  u64 size() const { return size_; }

 private:
  PhysicalMemory(int device, u64 size, void* pages, std::atomic<u64>& bytes_in_use);

  int device_;
  u64 size_;
  void* pages_;
  std::atomic<u64>* bytes_in_use_;
};

}  // namespace cuwhy::memory
