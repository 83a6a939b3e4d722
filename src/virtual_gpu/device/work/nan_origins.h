// Follows NaNs from allocation to allocation, to name the work that made those which an operator refuses.
#pragma once

#include "virtual_gpu/device/work/touch.h"

namespace cuwhy::device {

struct NanOrigin {
  std::string story;  // "`sqrt` made the NaN".
  SharedStack stack;
};

void follow_nans(const Work& work);
void forget_nans(u64 allocation);
// Null if none is known to be in that allocation.
std::shared_ptr<const NanOrigin> nan_origin(u64 allocation);

}  // namespace cuwhy::device
