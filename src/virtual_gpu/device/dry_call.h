// A dry call runs the host half of a CUDA operator. Its launches and library calls are checked and then
// skipped, as are its fills and copies, so it needs no PTX and changes no memory. All of this is per thread.
#pragma once

#include "core/support/integers.h"
#include "virtual_gpu/device/status.h"

namespace cuwhy::device {

// python/cuwhy/native/core.py has the same members.
struct DryOutcome {
  u64 peak_bytes = 0;  // The most that its own allocations held at once.
  u64 kept_bytes = 0;
  bool is_dry = false;
  bool stopped = false;  // It needed a value from the device, or something that we would have to run.
  bool waits = false;    // On a GPU, the host would have waited for the stream.
};

enum class DryFrom : u8 { Start, FirstKernelWithoutPtx };

// These nest, and need no lock.
void begin_dry_call(DryFrom from);
DryOutcome end_dry_call();

bool is_dry();
// Whether the innermost call executes its work for now, and is to turn dry at a kernel that has no PTX.
bool may_turn_dry();
void turn_dry();

// The call gets this error, and unwinds.
Status stop_dry_call();
// Succeeds at once, and leaves an earlier kernel's fault for a real wait to report.
Status wait_in_dry_call();

void note_dry_allocation(u64 address, u64 size);
void note_dry_free(u64 address);
// Of an allocation that starts here and that the dry call made; else 0.
u64 dry_allocation_size(u64 address);

}  // namespace cuwhy::device
