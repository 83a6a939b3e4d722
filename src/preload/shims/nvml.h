#pragma once

#include "virtual_gpu/device/status.h"

namespace cuwhy::shims {

int nvml_result(device::Status status);

}  // namespace cuwhy::shims
