// The recorder's own kernels, in own_kernels.ptx, and the host memory that they report in.
#pragma once

#include "preload/recorder/contexts.h"

namespace cuwhy::recorder {

inline constexpr u64 kSavedValues = 1 << 19;
inline constexpr size_t kGraphSlots = 4096;
inline constexpr u32 kOwnThreads = 256;

// The kernels know these layouts. A ticket is written last, and says which launch of theirs found it.
struct Witness {
  struct Rule {
    u64 ticket;
    u64 first;
    u64 count;
    u64 first_saved;
    u64 round;  // The first to find a bad value claims the record. The host counts this up to free it.
  } rule;

  struct Zone {
    u64 ticket;
    i64 first;
    i64 last;
    std::array<u64, 4> checked;  // A copy of its entry in the kernel's list.
  } zone;

  std::array<u8, kGraphSlots> is_unmapped;  // Tells the checks in a graph to keep off a tensor.
  std::array<u64, kSavedValues> values;
};

struct OwnKernels {
  u64 generation = 0;  // Of its context.
  int refusal = 0;
  Handle mark = 0;
  Handle test_rule = 0;
  Handle check_zones = 0;
  Witness* witness = nullptr;
  u64 witness_on_gpu = 0;
};

// Of the current context, where the first call loads them. Null if the driver refuses.
const OwnKernels* own_kernels(Recording& recording, const KnownContext& context);
// Null if they were never loaded in it. Makes no call, so it also works after a fault.
Witness* witness_of(const Recording& recording, size_t context);

// Whether any of them holds a ticket.
bool has_evidence();

// Each kernel takes one structure. Returns the driver's result.
int launch_own(Handle kernel, u32 blocks, u32 threads, Handle stream, const void* parameters);

inline u64 ticket_in(const u64& field) { return __atomic_load_n(&field, __ATOMIC_ACQUIRE); }

}  // namespace cuwhy::recorder
