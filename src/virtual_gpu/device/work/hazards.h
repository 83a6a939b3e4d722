// The stream check: work in two streams that meets in memory, with nothing to order it.
#pragma once

#include "virtual_gpu/device/work/order.h"
#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

void check_hazards(Work work, const Stream& stream);

// Memory that is freed in a stream's order goes to that stream's next allocation.
void check_free_in(const Stream& stream, u64 allocation);
void note_allocation_in(const Stream& stream, u64 allocation);
void forget_uses(u64 allocation);

}  // namespace cuwhy::device
