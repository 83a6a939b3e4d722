// Listens through NVML for Xid and ECC events, which needs no privileges. Without NVML it hears nothing.
#pragma once

#include <memory>

#include "inspect/recording/gpu_events.h"

namespace cuwhy::cli {

class GpuWatch {
 public:
  GpuWatch();

  recorder::GpuEvents finish();

  struct Shared;

 private:
  std::shared_ptr<Shared> shared_;
};

}  // namespace cuwhy::cli
