// A range of device addresses into which the program maps physical memory. The host has a range of the same
// length with the same pages in it, so that adjacent mappings are adjacent there too.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/finding/stack.h"
#include "virtual_gpu/memory/physical_memory.h"

namespace cuwhy::memory {

inline constexpr u64 kAnyDevice = ~u64{0};

// A bit for each device.
struct Grants {
  u64 readers = 0;
  u64 writers = 0;

  bool allow(u64 devices, bool writes) const { return ((writes ? writers : readers) & devices) != 0; }
  bool operator==(const Grants&) const = default;
};

struct Mapping {
  u64 address = 0;
  u64 size = 0;
  std::shared_ptr<PhysicalMemory> memory;  // Null once unmapped.
  Grants grants;
  SharedStack mapped_at;
  SharedStack unmapped_at;

  u64 end() const { return address + size; }
};

// Adjacent mappings of one device's memory, with the same grants. Empty where no device has access.
struct Run {
  u64 address = 0;
  u64 size = 0;
  u8* data = nullptr;
  int device = 0;
  Grants grants;

  u64 end() const { return address + size; }
};

// Safe to use from many threads, but nothing may be unmapped while a launch that uses it is executing.
class Reservation {
 public:
  // Null when the host has no room.
  static std::shared_ptr<Reservation> create(u64 address, u64 size);

  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  // The place must be inside, and free. Fails when the host has no room.
  bool map(u64 address, u64 size, std::shared_ptr<PhysicalMemory> memory, SharedStack at);
  // These two take a range of whole mappings.
  void unmap(u64 address, u64 size, const SharedStack& at);
  // Gives each of `devices` the rights that it has in `grants`, and no others.
  void set_access(u64 address, u64 size, u64 devices, Grants grants);

  // The live mappings that overlap the range, in order.
  std::vector<Mapping> mappings_in(u64 address, u64 size) const;
  // Live, or unmapped with nothing mapped over any of it since.
  std::optional<Mapping> mapping_at(u64 address) const;
  Run run_at(u64 address) const;
  // That run together with all that adjoin it, whatever their grants.
  Run stretch_at(u64 address) const;
  // The run that is closest to an address outside all of them.
  Run nearest_run(u64 address) const;
  // The first byte of the range that none of `devices` may use in this way.
  std::optional<u64> first_denied(u64 address, u64 size, u64 devices, bool writes) const;

 private:
  using Runs = std::vector<Run>;

  Reservation(u64 address, u64 size, u8* view) : address_(address), size_(size), view_(view) {}

  u8* host_place(u64 address) const { return view_ + (address - address_); }
  Runs::const_iterator find_run(u64 address) const;
  void gather_runs();

  u64 address_;
  u64 size_;
  u8* view_;
  mutable std::mutex mutex_;
  std::map<u64, Mapping> mappings_;  // By their ends, so that upper_bound finds an address's own.
  Runs runs_;                        // In order.
};

}  // namespace cuwhy::memory
