// The virtual devices' memory. Each device allocation has a range of 2^40 addresses to itself, so that a
// look-up is a shift and an overrun in either direction is pinned on the right allocation.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/finding/stack.h"
#include "core/support/integers.h"
#include "virtual_gpu/memory/backing_store.h"
#include "virtual_gpu/memory/reservation.h"

namespace cuwhy::memory {

class Pieces;

inline constexpr int kRangeBits = 40;
// Host addresses end at 2^47. The ranges from there to here are the engine's windows.
inline constexpr u64 kFirstDeviceAddress = u64{1} << 48;
inline constexpr u64 kLargestAllocation = u64{1} << (kRangeBits - 1);
inline constexpr u64 kLargestAlignment = u64{1} << (kRangeBits - 3);
inline constexpr int kMostDevices = 64;

enum class Kind : u8 {
  Device,
  Variable,    // __device__
  Constant,    // __constant__
  Reserved,    // Addresses alone, into which the program maps memory.
  Managed,     // This kind and those below have real host addresses.
  Pinned,      //
  Registered,  // The program's own memory, which we neither allocate nor free.
};

constexpr bool has_host_address(Kind kind) { return kind >= Kind::Managed; }

struct Allocation {
  u64 address = 0;
  u64 size = 0;
  u8* data = nullptr;  // Null once freed, and for a reservation.
  Kind kind = Kind::Device;
  int device = 0;
  bool freed = false;
  bool adopted = false;  // Its data is not ours, and need not lie at its host address.
  std::string name;      // Of a variable.
  SharedStack allocated_at;
  SharedStack freed_at;
  std::shared_ptr<void> lender;  // Keeps its data alive, where that is not from the backing store.
  std::shared_ptr<Reservation> reservation;  // Null once freed.
  std::shared_ptr<Pieces> pieces;            // If the program has a pool in it.

  bool contains(u64 start, u64 bytes) const {
    return start - address <= size && bytes <= size - (start - address);
  }
};

// What an access needs to know of a live allocation. Empty where there is none.
struct Extent {
  u64 address = 0;
  u64 size = 0;
  u8* data = nullptr;
  Kind kind = Kind::Device;
  int device = 0;
  bool has_pieces = false;

  // Null unless all of them are inside.
  u8* bytes_at(u64 start, u64 count) const {
    const u64 offset = start - address;
    return data != nullptr && offset <= size && count <= size - offset ? data + offset : nullptr;
  }
};

// Safe to use from many threads, but nothing may be freed while a launch that uses it is executing.
class AddressSpace {
 public:
  // Freed allocations are remembered, and their ranges left unused, until this many more were freed.
  static constexpr size_t kQuarantine = 1 << 15;

  AddressSpace();
  ~AddressSpace();
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  // The contents are unspecified. Fails only when the host has no memory: a device's limit is the caller's.
  std::optional<Extent> allocate(Kind kind, int device, u64 size, SharedStack at, std::string name = {});
  // Gives a reservation's address. `alignment` is a power of two, up to kLargestAlignment.
  std::optional<u64> reserve(int device, u64 size, u64 alignment, SharedStack at);
  // Null when the host has no room. It must not outlive the address space.
  std::shared_ptr<PhysicalMemory> create_physical(int device, u64 size);
  // Fails if it overlaps memory that is known already.
  bool register_host(void* data, u64 size, int device, SharedStack at);
  // Puts a saved allocation, live or freed, back at its address. The caller keeps its data alive, and it
  // cannot be freed. Fails if the place is taken, or is none for this kind.
  bool adopt(Allocation allocation);
  // Gives a device allocation that nothing has used yet these bytes as its own, which saves copying them.
  // Fails unless they are as many, and as aligned, as its own.
  bool take_over(u64 address, std::span<u8> bytes, std::shared_ptr<void> lender);
  // Fails unless `address` is the start of a live allocation; `nearest` then tells why.
  bool free(u64 address, SharedStack at);

  // The live allocation that owns this address's range, or holds this host address. The address itself
  // may lie outside it. Takes no lock for an ordinary device address. In a reservation, it is the stretch of
  // mappings that holds the address, and the caller checks who has access to them.
  Extent extent_at(u64 address) const;
  // The live reservation that owns this address's range.
  std::shared_ptr<Reservation> reservation_at(u64 address) const;
  // Of the live device allocation that owns this address's range; made if it has none. Null for other memory.
  std::shared_ptr<Pieces> pieces_at(u64 address);
  // The allocation, live or freed, that the address is in or belongs with.
  std::optional<Allocation> nearest(u64 address) const;
  std::vector<Allocation> live_allocations() const;
  // Device, variable, constant and physical memory: what counts against a GPU's capacity.
  u64 bytes_in_use(int device) const { return in_use_[device]; }

 private:
  std::optional<Extent> allocate_device(Allocation allocation);
  std::optional<u32> take_range();
  Extent mapped_extent_at(u64 address) const;
  void release_data(Allocation& allocation);
  bool overlaps_host(u64 address, u64 size) const;
  bool free_host(u64 address, SharedStack at);
  const Allocation* nearest_host(u64 address) const;

  mutable std::mutex mutex_;
  BackingStore store_;
  // Before the ranges, whose physical memory counts down as they are destroyed.
  std::array<std::atomic<u64>, kMostDevices> in_use_{};
  Extent* extents_;                // By range; mapped lazily, and never moved.
  std::deque<Allocation> ranges_;  // By range.
  std::deque<u32> freed_ranges_;
  std::map<u64, Allocation> host_;  // By address.
  std::deque<u64> freed_host_;      // Oldest first.
  u64 allocations_made_ = 0;
};

}  // namespace cuwhy::memory
