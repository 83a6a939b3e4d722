#pragma once

#include "core/finding/finding.h"
#include "virtual_gpu/memory/address_space.h"

namespace cuwhy::device {

// Why an allocation does not fit: the memory is in use, or the number is no size at all.
Finding describe_refused_size(int device, memory::Kind kind, u64 size, u64 available);

}  // namespace cuwhy::device
