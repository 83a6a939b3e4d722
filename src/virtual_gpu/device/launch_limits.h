// The launches that a GPU refuses, and why.
#pragma once

#include "core/finding/finding.h"
#include "virtual_gpu/device/launch.h"
#include "virtual_gpu/device/library.h"
#include "virtual_gpu/engine/module.h"

namespace cuwhy::device {

// With any number of registers.
inline constexpr u32 kThreadsThatAlwaysFit = 256;

struct KernelLimits {
  u32 most_dynamic_shared = 0;
  u32 most_cluster_blocks = 1;
  Registers registers{};
};

Registers registers_for(Library& library, int device, LoadedKernel& loaded, Question question);
u32 most_dynamic_shared(const LoadedKernel& loaded);
KernelLimits limits_for(Library& library, int device, LoadedKernel& loaded, const LaunchRequest& request);

u32 most_threads(const engine::Kernel& kernel);
u32 threads_that_fit(u32 registers);
// On one multiprocessor. Where the registers are in doubt, as many as surely fit.
u32 occupancy(u32 threads, u64 shared_bytes, const Registers& registers);
// How many of its blocks the GPU holds at once; one for each multiprocessor at the least.
u32 resident_in_all(const engine::Kernel& kernel, const LaunchRequest& request);
u32 most_cluster_blocks(bool allows_large);

// For a kernel that was built only for these architectures, none of which this GPU can run.
Status refuse_architecture(const char* kernel, const std::vector<int>& built_for);

// `place` has what the stack does not tell of where it was launched.
Status check_launch(const LaunchRequest& request, const engine::Kernel& kernel, const KernelLimits& limits,
                    int stream_device, const Finding& place = {});
// What that would give, with nothing recorded.
Status launch_status(const LaunchRequest& request, const engine::Kernel& kernel, const KernelLimits& limits);
u32 default_dynamic_shared(const engine::Kernel& kernel);
Status check_shared_opt_in(const engine::Kernel& kernel, i64 dynamic_bytes);

}  // namespace cuwhy::device
