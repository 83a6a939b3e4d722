#include "preload/recorder/guard/slot.h"

#include <atomic>
#include <vector>

#include "preload/recorder/guard/zone_pattern.h"

namespace cuwhy::recorder {
namespace {

constinit DriverFunction granularity("cuMemGetAllocationGranularity");
constinit DriverFunction reserve_addresses("cuMemAddressReserve");
constinit DriverFunction free_addresses("cuMemAddressFree");
constinit DriverFunction create_memory("cuMemCreate");
constinit DriverFunction release_memory("cuMemRelease");
constinit DriverFunction map_memory("cuMemMap");
constinit DriverFunction unmap_memory("cuMemUnmap");
constinit DriverFunction set_access("cuMemSetAccess");
constinit DriverFunction device_count("cuDeviceGetCount");
constinit DriverFunction can_access_peer("cuDeviceCanAccessPeer");
constinit DriverFunction allocate("cuMemAlloc_v2");
constinit DriverFunction allocate_from_pool("cuMemAllocAsync");
constinit DriverFunction free_memory("cuMemFree_v2");
constinit DriverFunction copy_to_device("cuMemcpyHtoDAsync_v2");
constinit DriverFunction synchronize("cuStreamSynchronize");

constexpr u64 kAlignment = 256;  // What cudaMalloc promises.
// A zone tells which tensor was overrun, and a page also stops a read. Large tensors are those that end where
// their memory does without us, so that a read just past one is a crash to reproduce.
constexpr u64 kEndsAtPage = 1 << 20;

std::atomic<u16> slots_made = 0;

// As CUmemLocation, CUmemAllocationProp and CUmemAccessDesc.
struct Location {
  int type = 1;  // A device.
  int id = 0;
};

struct Properties {
  int type = 1;  // Pinned.
  int handle_types = 0;
  Location location;
  std::array<u64, 2> unused{};
};

struct Access {
  Location location;
  int flags = 3;  // To read and write.
};

int grant_access(const SlotMemory& slot, int device) {
  std::vector<Access> users = {{{.id = device}}};
  int count = 0;
  device_count(&count);
  for (int peer = 0; peer < count; ++peer) {
    if (peer != device && reaches_pages(peer, device)) users.push_back({{.id = peer}});
  }
  return set_access(slot.start, slot.bytes, users.data(), users.size());
}

int map_pages(SlotMemory& slot, int device) {
  u64 reserved = 0;
  int result = reserve_addresses(&reserved, slot.bytes + 2 * slot.granule, slot.granule, u64{0}, u64{0});
  if (result != 0) return result;
  slot.start = reserved + slot.granule;
  const Properties properties{.location = {.id = device}};
  u64 memory = 0;
  if (result = create_memory(&memory, slot.bytes, &properties, u64{0}); result == 0) {
    result = map_memory(slot.start, slot.bytes, u64{0}, memory, u64{0});
    // The mapping keeps it.
    release_memory(memory);
    if (result == 0) {
      result = grant_access(slot, device);
      if (result != 0) unmap_slot(slot);
    }
  }
  if (result != 0) forget_slot(slot);
  return result;
}

int fill_zones(const SlotMemory& slot, Handle stream) {
  std::array<u8, 2 * kZoneBefore + kAlignment> zones{};
  for (u64 i = 0; i < kZoneBefore + slot.zone_after; ++i)
    zones.at(i) = zone_byte(slot.zone_key, static_cast<i32>(i - kZoneBefore));
  int result = copy_to_device(slot.address - kZoneBefore, zones.data(), kZoneBefore, stream);
  if (result == 0 && slot.zone_after != 0)
    result = copy_to_device(slot.address + slot.size, &zones[kZoneBefore], slot.zone_after, stream);
  const int waited = synchronize(stream);
  return result != 0 ? result : waited;
}

}  // namespace

bool reaches_pages(int peer, int device) {
  int can = 0;
  return peer == device || (can_access_peer(&can, peer, device) == 0 && can != 0);
}

SlotMemory plan_slot(u64 size, u64 granule) {
  const u64 least_after = granule == 0 ? kZoneBefore : (size < kEndsAtPage ? 1 : 0);
  const u64 end = round_up(size + least_after, kAlignment);
  const u64 bytes = granule == 0 ? kZoneBefore + end : round_up(kZoneBefore + end, granule);
  return {.size = size, .zone_after = end - size, .bytes = bytes, .granule = granule};
}

std::pair<u64, int> page_granule(int device) {
  const Properties properties{.location = {.id = device}};
  u64 granule = 0;
  const int result = granularity(&granule, &properties, 0);
  return {result == 0 ? granule : 0, result};
}

int map_slot(SlotMemory& slot, int device, Handle stream, bool from_pool) {
  int result = slot.granule != 0 ? map_pages(slot, device)
               : from_pool       ? allocate_from_pool(&slot.start, slot.bytes, stream)
                                 : allocate(&slot.start, slot.bytes);
  if (result != 0) return result;
  slot.address = slot.start + slot.bytes - slot.zone_after - slot.size;
  slot.zone_key = slots_made++;
  result = fill_zones(slot, stream);
  if (result != 0) {
    unmap_slot(slot);
    forget_slot(slot);
  }
  return result;
}

void unmap_slot(const SlotMemory& slot) {
  if (slot.granule != 0) {
    unmap_memory(slot.start, slot.bytes);
  } else {
    free_memory(slot.start);
  }
}

void forget_slot(const SlotMemory& slot) {
  if (slot.granule != 0) free_addresses(slot.start - slot.granule, slot.bytes + 2 * slot.granule);
}

}  // namespace cuwhy::recorder
