#pragma once

#include <span>

#include "preload/recorder/watch.h"
#include "preload/shims/abi.h"

namespace cuwhy::recorder {

// For cudaLaunchKernelExC and cuLaunchKernelEx.
template <class Size>
Work configured_work(const shims::abi::LaunchConfig<Size>& config, const Kernel& kernel, bool per_thread,
                     void** arguments, void** extra) {
  Work work{Kind::Kernel, kernel,       explicit_stream(config.stream, per_thread),
            config.grid,  config.block, config.dynamic_shared_bytes,
            arguments,    extra};
  for (const auto& [id, value] :
       std::span(config.attributes, config.attributes ? config.attribute_count : 0)) {
    if (id == shims::abi::LaunchAttribute::kCooperative) work.cooperative = value[0] != 0;
  }
  return work;
}

}  // namespace cuwhy::recorder
