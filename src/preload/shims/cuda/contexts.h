#pragma once

#include "virtual_gpu/device/handles.h"

namespace cuwhy::shims {

// A GPU has one context. Those that a program creates are the same one.
device::Handle context_of(int device);

}  // namespace cuwhy::shims
