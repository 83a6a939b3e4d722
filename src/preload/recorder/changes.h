// Counts what may make a thread's next launch on a stream differ from its last: a context that may be gone, a
// lane that changed hands, another batch, a fault, a fork.
#pragma once

#include <atomic>

#include "core/support/integers.h"

namespace cuwhy::recorder {

inline constinit std::atomic<u64> changes = 1;

}  // namespace cuwhy::recorder
