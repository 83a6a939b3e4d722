#include "virtual_gpu/memory/address_space.h"

#include <sys/mman.h>

#include <new>
#include <utility>

#include "virtual_gpu/memory/pieces.h"

namespace cuwhy::memory {
namespace {

constexpr u64 kRangeSize = u64{1} << kRangeBits;
// Programs take the top bit of an address for a sign.
constexpr u64 kRanges = ((u64{1} << 63) - kFirstDeviceAddress) >> kRangeBits;
constexpr u64 kMostAdoptedRanges = 1 << 20;  // Each range below an adopted one costs memory.
constexpr u64 kAlignment = 512;
// Each costs the process three of its 65,530 mappings.
constexpr size_t kHostQuarantine = 256;

// kRanges or more for an address that is no device address.
u64 range_of(u64 address) { return (address - kFirstDeviceAddress) >> kRangeBits; }

// Near the middle of its range, at a place of its own: a jump of whole ranges then finds nothing, and
// neither does a stale pointer once the range is reused.
u64 offset_in_range(u64 size, u64 serial) {
  const u64 spare = kRangeSize - size;
  return round_up(spare * 3 / 8 + scramble(serial) % (spare / 4), kAlignment);
}

Extent extent_of(const Allocation& allocation) {
  return {allocation.address, allocation.size, allocation.data, allocation.kind, allocation.device};
}

u8* host_pointer(const Allocation& allocation) {
  return reinterpret_cast<u8*>(allocation.address);  // NOLINT(performance-no-int-to-ptr)
}

void mark_freed(Allocation& allocation, SharedStack at) {
  allocation.freed = true;
  allocation.data = nullptr;
  allocation.reservation = nullptr;
  allocation.pieces = nullptr;
  allocation.freed_at = std::move(at);
}

}  // namespace

AddressSpace::AddressSpace() {
  void* table = mmap(nullptr, kRanges * sizeof(Extent), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (table == MAP_FAILED) throw std::bad_alloc();
  extents_ = static_cast<Extent*>(table);
}

AddressSpace::~AddressSpace() {
  for (Allocation& allocation : ranges_) {
    if (allocation.data != nullptr && !allocation.adopted) release_data(allocation);
  }
  for (const auto& [address, allocation] : host_) {
    if (allocation.kind != Kind::Registered && !allocation.adopted)
      BackingStore::unmap_guarded(host_pointer(allocation), allocation.size);
  }
  munmap(extents_, kRanges * sizeof(Extent));
}

std::optional<Extent> AddressSpace::allocate(Kind kind, int device, u64 size, SharedStack at,
                                             std::string name) {
  if (size > kLargestAllocation) return std::nullopt;
  Allocation allocation{
      .size = size, .kind = kind, .device = device, .name = std::move(name), .allocated_at = std::move(at)};
  const std::lock_guard lock(mutex_);
  if (!has_host_address(kind)) return allocate_device(std::move(allocation));
  allocation.data = BackingStore::map_guarded(size);
  if (allocation.data == nullptr) return std::nullopt;
  allocation.address = reinterpret_cast<u64>(allocation.data);
  return extent_of(host_[allocation.address] = allocation);
}

std::optional<Extent> AddressSpace::allocate_device(Allocation allocation) {
  allocation.data = store_.take(allocation.size);
  if (allocation.data == nullptr) return std::nullopt;
  const auto range = take_range();
  if (!range) {
    store_.give_back(allocation.data, allocation.size);
    return std::nullopt;
  }
  allocation.address =
      kFirstDeviceAddress + *range * kRangeSize + offset_in_range(allocation.size, ++allocations_made_);
  in_use_[allocation.device] += allocation.size;
  ranges_[*range] = std::move(allocation);
  return extents_[*range] = extent_of(ranges_[*range]);
}

std::optional<u64> AddressSpace::reserve(int device, u64 size, u64 alignment, SharedStack at) {
  if (size > kLargestAllocation) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto range = take_range();
  if (!range) return std::nullopt;
  const u64 address = kFirstDeviceAddress + *range * kRangeSize +
                      round_up(offset_in_range(size, ++allocations_made_), alignment);
  auto reservation = Reservation::create(address, size);
  if (!reservation) {
    ranges_[*range].freed = true;
    freed_ranges_.push_back(*range);
    return std::nullopt;
  }
  ranges_[*range] = {.address = address,
                     .size = size,
                     .kind = Kind::Reserved,
                     .device = device,
                     .allocated_at = std::move(at),
                     .reservation = std::move(reservation)};
  extents_[*range] = {.kind = Kind::Reserved};
  return address;
}

std::shared_ptr<PhysicalMemory> AddressSpace::create_physical(int device, u64 size) {
  return PhysicalMemory::create(device, size, in_use_.at(device));
}

std::optional<u32> AddressSpace::take_range() {
  if (freed_ranges_.size() <= kQuarantine && ranges_.size() < kRanges) {
    ranges_.emplace_back();
    return ranges_.size() - 1;
  }
  if (freed_ranges_.empty()) return std::nullopt;
  const u32 oldest = freed_ranges_.front();
  freed_ranges_.pop_front();
  return oldest;
}

void AddressSpace::release_data(Allocation& allocation) {
  if (!std::exchange(allocation.lender, nullptr)) store_.give_back(allocation.data, allocation.size);
}

bool AddressSpace::take_over(u64 address, std::span<u8> bytes, std::shared_ptr<void> lender) {
  // An atomic on its last byte rewrites the whole word.
  if (reinterpret_cast<u64>(bytes.data()) % BackingStore::kAlignment != 0 || bytes.size() % sizeof(u32) != 0)
    return false;
  const std::lock_guard lock(mutex_);
  const u64 range = range_of(address);
  if (range >= ranges_.size()) return false;
  Allocation& allocation = ranges_[range];
  if (allocation.data == nullptr || allocation.adopted || allocation.address != address ||
      allocation.size != bytes.size())
    return false;
  release_data(allocation);
  allocation.lender = std::move(lender);
  extents_[range].data = allocation.data = bytes.data();
  return true;
}

bool AddressSpace::overlaps_host(u64 address, u64 size) const {
  const auto after = host_.lower_bound(address + size);
  if (after == host_.begin()) return false;
  const Allocation& before = std::prev(after)->second;
  return before.address + before.size > address;
}

bool AddressSpace::adopt(Allocation allocation) {
  const u64 address = allocation.address;
  if (allocation.size > kLargestAllocation || allocation.device < 0 || allocation.device >= kMostDevices)
    return false;
  if (allocation.kind == Kind::Reserved) return false;
  allocation.adopted = true;
  const std::lock_guard lock(mutex_);
  if (has_host_address(allocation.kind)) {
    if (address >= kFirstDeviceAddress || overlaps_host(address, allocation.size)) return false;
    return host_.emplace(address, std::move(allocation)).second;
  }
  const u64 range = range_of(address);
  if (range >= kMostAdoptedRanges || range_of(address + allocation.size) != range) return false;
  // The ranges in between hold nothing, which an address of 0 says.
  if (range >= ranges_.size()) ranges_.resize(range + 1, {.freed = true});
  if (ranges_[range].address != 0) return false;
  if (!allocation.freed) extents_[range] = extent_of(allocation);
  ranges_[range] = std::move(allocation);
  return true;
}

bool AddressSpace::register_host(void* data, u64 size, int device, SharedStack at) {
  const auto address = reinterpret_cast<u64>(data);
  if (address >= kFirstDeviceAddress || size > kLargestAllocation) return false;
  const std::lock_guard lock(mutex_);
  if (overlaps_host(address, size)) return false;
  host_[address] = {.address = address,
                    .size = size,
                    .data = static_cast<u8*>(data),
                    .kind = Kind::Registered,
                    .device = device,
                    .allocated_at = std::move(at)};
  return true;
}

bool AddressSpace::free(u64 address, SharedStack at) {
  const std::lock_guard lock(mutex_);
  const u64 range = range_of(address);
  if (range >= ranges_.size()) return free_host(address, std::move(at));
  Allocation& allocation = ranges_[range];
  if (allocation.freed || allocation.adopted || allocation.address != address) return false;
  extents_[range] = {};
  if (allocation.kind != Kind::Reserved) {
    release_data(allocation);
    in_use_[allocation.device] -= allocation.size;
  }
  mark_freed(allocation, std::move(at));
  freed_ranges_.push_back(range);
  return true;
}

bool AddressSpace::free_host(u64 address, SharedStack at) {
  const auto found = host_.find(address);
  if (found == host_.end() || found->second.freed || found->second.adopted) return false;
  Allocation& allocation = found->second;
  if (allocation.kind == Kind::Registered) {
    host_.erase(found);
    return true;
  }
  BackingStore::retire_guarded(allocation.data, allocation.size);
  mark_freed(allocation, std::move(at));
  freed_host_.push_back(address);
  if (freed_host_.size() > kHostQuarantine) {
    const auto oldest = host_.extract(freed_host_.front());
    freed_host_.pop_front();
    BackingStore::unmap_guarded(host_pointer(oldest.mapped()), oldest.mapped().size);
  }
  return true;
}

// Our own mappings own their guard pages too. What lies around registered memory is the program's.
const Allocation* AddressSpace::nearest_host(u64 address) const {
  const auto owns = [address](const Allocation& allocation) {
    if (allocation.kind == Kind::Registered) return address - allocation.address < allocation.size;
    constexpr u64 kPage = BackingStore::kPage;
    return address - (allocation.address - kPage) < round_up(allocation.size, kPage) + 2 * kPage;
  };
  const auto after = host_.upper_bound(address);
  if (after != host_.begin() && owns(std::prev(after)->second)) return &std::prev(after)->second;
  return after != host_.end() && owns(after->second) ? &after->second : nullptr;
}

Extent AddressSpace::extent_at(u64 address) const {
  if (const u64 range = range_of(address); range < kRanges) {
    if (extents_[range].kind == Kind::Reserved) [[unlikely]]
      return mapped_extent_at(address);
    return extents_[range];
  }
  const std::lock_guard lock(mutex_);
  const Allocation* allocation = nearest_host(address);
  return allocation == nullptr || allocation->freed ? Extent{} : extent_of(*allocation);
}

[[gnu::noinline]] Extent AddressSpace::mapped_extent_at(u64 address) const {
  const auto reservation = reservation_at(address);
  const Run stretch = reservation ? reservation->stretch_at(address) : Run{};
  if (stretch.size == 0) return {};
  return {stretch.address, stretch.size, stretch.data, Kind::Reserved, stretch.device};
}

std::shared_ptr<Reservation> AddressSpace::reservation_at(u64 address) const {
  const std::lock_guard lock(mutex_);
  const u64 range = range_of(address);
  return range < ranges_.size() ? ranges_[range].reservation : nullptr;
}

std::shared_ptr<Pieces> AddressSpace::pieces_at(u64 address) {
  const std::lock_guard lock(mutex_);
  const u64 range = range_of(address);
  if (range >= ranges_.size() || ranges_[range].freed || ranges_[range].kind != Kind::Device) return nullptr;
  if (!ranges_[range].pieces) {
    ranges_[range].pieces = std::make_shared<Pieces>();
    extents_[range].has_pieces = true;
  }
  return ranges_[range].pieces;
}

std::optional<Allocation> AddressSpace::nearest(u64 address) const {
  const std::lock_guard lock(mutex_);
  if (const u64 range = range_of(address); range < ranges_.size() && ranges_[range].address != 0)
    return ranges_[range];
  if (const Allocation* allocation = nearest_host(address)) return *allocation;
  return std::nullopt;
}

std::vector<Allocation> AddressSpace::live_allocations() const {
  const std::lock_guard lock(mutex_);
  std::vector<Allocation> live;
  for (const Allocation& allocation : ranges_) {
    if (!allocation.freed) live.push_back(allocation);
  }
  for (const auto& [address, allocation] : host_) {
    if (!allocation.freed) live.push_back(allocation);
  }
  return live;
}

}  // namespace cuwhy::memory
