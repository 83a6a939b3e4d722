// The calling thread's machine frames. Safe on any thread, and needs no lock.
#pragma once

#include <vector>

#include "core/finding/finding.h"

namespace cuwhy::device {

inline constexpr size_t kMostFrames = 48;

// Addresses inside the call instructions, innermost first, from the first frame that is not ours.
std::vector<u64> calling_addresses(size_t most = kMostFrames);

Frame frame_at(u64 address);

SharedStack native_stack();

}  // namespace cuwhy::device
