// A launch in its stream: it runs the kernel under the session's checks, and reports what they find.
#pragma once

#include <memory>

#include "virtual_gpu/device/registry.h"
#include "virtual_gpu/device/stream.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::device {

std::shared_ptr<Operation> kernel_operation(std::shared_ptr<Library> library, engine::LaunchConfig config);

}  // namespace cuwhy::device
