// The memory of one guarded allocation. With pages it is
//
//   | unmapped | ... red zone | allocation | red zone | unmapped |
//
// and without, only the middle three. A slot keeps its size for life and its zones are filled once, so a
// change in one is a fault whenever it is seen, and whichever stream is ahead.
#pragma once

#include "preload/recorder/contexts.h"

namespace cuwhy::recorder {

inline constexpr u64 kZoneBefore = 1024;  // The kernel that checks it knows this too.

struct SlotMemory {
  u64 address = 0;
  u64 size = 0;
  u64 zone_after = 0;
  u64 start = 0;     // Of what it takes from the GPU.
  u64 bytes = 0;     // Likewise.
  u64 granule = 0;   // 0 without pages.
  u16 zone_key = 0;  // Makes its zones differ from other slots'.

  u64 padding() const { return bytes - size; }
  bool is_near(u64 pointer) const {
    return pointer - (address - kZoneBefore) <= kZoneBefore + size + zone_after;
  }
};

// Only sizes: `map_slot` gives it addresses.
SlotMemory plan_slot(u64 size, u64 granule);

// For the current context. 0 and the driver's error if it cannot map memory by pages.
std::pair<u64, int> page_granule(int device);

// Fills the zones in `stream`, which is ours, and waits for that. A slot without pages comes from the pool if
// the program asked for that, since it has granted other GPUs access to the one or the other. Returns the
// driver's result.
int map_slot(SlotMemory& slot, int device, Handle stream, bool from_pool);
// Whether kernels on `peer` may use the pages of slots on `device`.
bool reaches_pages(int peer, int device);
// No queued work may use it. One with pages keeps its addresses, so that a use faults, until `forget_slot`.
void unmap_slot(const SlotMemory& slot);
void forget_slot(const SlotMemory& slot);

}  // namespace cuwhy::recorder
