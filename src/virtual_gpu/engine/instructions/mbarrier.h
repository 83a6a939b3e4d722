#pragma once

#include "virtual_gpu/engine/lowering/builder.h"

namespace cuwhy::engine {

// The rest of `cp.async.mbarrier.arrive`.
void lower_arrival_of_copies(Builder& builder);

}  // namespace cuwhy::engine
