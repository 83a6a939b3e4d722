// A kernel that uses the device runtime, with all that it and its children launch.
#pragma once

#include "virtual_gpu/device/kernel_operation.h"

namespace cuwhy::device {

SharedOperation nesting_operation(std::shared_ptr<Library> library, engine::LaunchConfig config);

}  // namespace cuwhy::device
