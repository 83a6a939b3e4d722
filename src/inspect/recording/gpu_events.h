// The errors that the driver reported for the GPUs while the job ran, and what they say of a fault.
#pragma once

#include <array>
#include <vector>

#include "inspect/recording/verdict.h"

namespace cuwhy::recorder {

using PciAddress = std::array<u32, 3>;  // Domain, bus and device.

struct GpuEvent {
  enum class Type : u8 { Xid, CorrectedEcc, UncorrectedEcc };

  PciAddress gpu;
  Type type;
  u64 xid = 0;
  i64 time = 0;  // When we read it, which is within a second.
};

struct GpuEvents {
  std::vector<PciAddress> watched;
  std::vector<GpuEvent> events;
};

// For a fault that CUDA reported.
void add_gpu_events(Verdict& verdict, const Snapshot& snapshot, const GpuEvents& seen);
// For a process that had none: a warning, if one of its GPUs failed all the same.
std::optional<Finding> warn_of_gpu_events(const Snapshot& snapshot, const GpuEvents& seen);

}  // namespace cuwhy::recorder
