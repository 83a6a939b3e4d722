// Tests an operator's argument on the GPU, in the operator's stream and ahead of it. The host never waits: a
// bad value is copied to host memory, and found there by a later call.
#pragma once

#include <string_view>

#include "preload/recorder/own_kernels.h"

namespace cuwhy::recorder {

// The parameter of the kernel; python/cuwhy/ops/observers/on_device.py packs it.
struct RuleTest {
  u64 values;
  u64 mask;  // If not 0, a byte for each element that says whether it is bad, in place of the bounds.
  u64 count;
  u64 low;  // An i64 for integers, and a double for floats.
  u64 high;
  i64 ignored;
  u64 type;
  u64 dimensions;
  std::array<u64, 6> sizes;    // Innermost first.
  std::array<u64, 6> strides;  // In bytes.
  u64 witness;
  u64 ticket;
};

// Returns a ticket, or 0 if it could not be started.
u64 start_rule_test(Recording& recording, RuleTest test, int device, Handle stream,
                    std::string_view description);
// The same, for the Python layer and the self-test. `packed` is a `RuleTest` without its addresses and
// ticket.
CUWHY_INTERPOSED u64 cuwhy_recorder_test_rule(const void* packed, const char* description, int device,
                                              Handle stream, u64 values, u64 mask) noexcept;
// Its operator has refused the call, and so never used the values. Only this waits for the GPU.
void withdraw_rule_test(Recording& recording, u64 ticket);
// For a rule that the host could judge. `description` is JSON, as `BrokenRule` has it.
void suspect_rule(Recording& recording, std::string_view description);

// Moves what the GPU has found to the ring. Returns whether that was the process's first broken rule.
bool collect_broken_rule(Recording& recording, Witness& witness);

}  // namespace cuwhy::recorder
