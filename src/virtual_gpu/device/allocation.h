// Allocating and freeing, within a GPU's capacity.
#pragma once

#include "virtual_gpu/device/handles.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

// Every stream-ordered allocation is one of its own, so a pool only counts.
struct Pool {
  int device = 0;
  u64 limit = 0;  // None if 0.
  u64 used = 0;
  u64 most_used = 0;
  u64 most_reserved = 0;
  u64 release_threshold = 0;
  std::array<int, 3> reuse_policies = {1, 1, 1};
};

HandleTable<Pool>& pools();
Handle default_pool(int device);
Handle& current_pool(int device);

// `kind` is Device, Managed or Pinned.
Status allocate(u64* out, memory::Kind kind, u64 size);
Status allocate_pitched(u64* out, u64* pitch, u64 width, u64 rows);
// From the stream's device's current pool, if `pool` is 0.
Status allocate_in_stream(u64* out, u64 size, Handle pool, Handle stream);
// Memory that keeps its address for as long as the graph lives. The program does not have it yet.
Status allocate_for_graph(u64* out, int device, u64 size, Handle graph);
// At once, whatever is queued.
Status release_device_memory(u64 address);
Status register_host_memory(u64 address, u64 size);

Status free_device_memory(u64 address);
Status free_in_stream(u64 address, Handle stream);
Status free_pinned_memory(u64 address);
Status unregister_host_memory(u64 address);
// Frees what the program allocated on the current device.
Status reset_device();

u64 free_bytes(int device);

// The live allocation that holds this address; empty if there is none.
memory::Extent allocation_at(u64 address);

}  // namespace cuwhy::device
