#pragma once

#include "core/support/integers.h"

namespace cuwhy::engine {

// The `detail` of an op that arrives at a barrier.
enum Arrival : u8 { kWaits, kGoesOn, kVotes };

}  // namespace cuwhy::engine
