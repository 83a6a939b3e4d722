// The launches that a GPU refuses, and why.
#pragma once

#include "virtual_gpu/device/launch.h"
#include "virtual_gpu/engine/module.h"

namespace cuwhy::device {

u32 most_threads(const engine::Kernel& kernel);

Status check_launch(const LaunchRequest& request, const engine::Kernel& kernel, u32 most_dynamic_shared,
                    int stream_device);
Status check_shared_opt_in(const engine::Kernel& kernel, i64 dynamic_bytes);

}  // namespace cuwhy::device
