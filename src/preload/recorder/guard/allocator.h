// `--guard`: serves the program's allocations from slots, as far as the budget goes.
#pragma once

#include <functional>

#include "preload/recorder/guard/heap.h"

namespace cuwhy::recorder {

// One for each context, and never destroyed.
struct GuardedContext {
  GuardedContext(KnownContext& context, int gpu, u64 bytes)
      : known(context), generation(context.generation), device(gpu), budget(bytes) {}

  KnownContext& known;
  u64 generation;
  int device;
  u64 budget;
  Heap heap{budget};
  std::atomic<u64> granule = 0;
  Handle own_stream = 0;
  u64 misses = 0;  // Of the budget, by small allocations.
};

// Null if nothing was allocated in it.
GuardedContext* guarded_context(Recording& recording, const KnownContext& context);

std::vector<GuardedContext*> guarded_contexts(Recording& recording);
// The slot that a pointer is in or next to, in whatever state, and the context that it belongs to.
std::pair<GuardedContext*, SharedSlot> slot_near(Recording& recording, u64 address);

// Waits for the context's work, and unmaps what `retire` gives it. It does nothing while a graph is captured,
// which the wait would spoil. Returns the driver's result.
int unmap_retired(Recording& recording, GuardedContext& context,
                  const std::function<std::vector<SharedSlot>(Heap&)>& retire);

// In the current context. `stream` is explicit, and 0 for an allocation outside any stream. Returns 0 if the
// caller must allocate in the usual way.
u64 guarded_allocation(u64 size, Handle stream) noexcept;
// Nothing if the address is not that of a live slot. Else the driver's result.
std::optional<int> guarded_free(u64 address, Handle stream) noexcept;
// Mapped pages outlive their context, and the memory that they stand in for does not.
void free_slots_before_reset() noexcept;
// For when the GPU's memory has run out.
void give_back_freed_slots() noexcept;
// Another process cannot be given a slot. Returns whether this is one, and counts the refusal.
bool refuses_to_share(u64 address) noexcept;
// Tables of pointers are small. In a larger allocation, a word that looks like an address is data.
inline constexpr u64 kLargestTable = 64 << 10;
// The slot that a pointer is in or next to.
struct Extent {
  u64 address;
  u64 size;
  bool is_freed;
};
std::optional<Extent> guarded_extent(u64 pointer) noexcept;
// Whether it is the current GPU's default pool, and cudaMallocAsync takes from it too.
bool is_usual_pool(Handle pool) noexcept;
// Now and at the peak, in the current context.
std::pair<u64, u64> guarded_bytes() noexcept;

// Around the calls that begin and end a capture.
void note_capture_begins() noexcept;
void note_capture_ended() noexcept;
bool is_any_capture_open() noexcept;

}  // namespace cuwhy::recorder
