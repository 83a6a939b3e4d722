#include "virtual_gpu/device/launch.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/session/journal.h"
#include "core/session/options.h"
#include "core/support/text.h"
#include "virtual_gpu/checks/kernel_faults.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/kernel_operation.h"
#include "virtual_gpu/device/launch_limits.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/nested_launches.h"
#include "virtual_gpu/device/profile.h"
#include "virtual_gpu/device/scanning.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::device {
namespace {

// For a kernel with no machine code to say. This many never limit occupancy.
constexpr int kRegistersPerThread = 32;

void print(FILE* file, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), file);
  std::fflush(file);
}

Status pack_arguments(std::vector<u8>& packed, const engine::Kernel& kernel, const LaunchRequest& request) {
  packed.resize(kernel.parameter_bytes);
  if (kernel.parameters.empty()) return Status::Success;
  if (request.arguments == nullptr) {
    const u64 needed = kernel.parameters.back().offset + kernel.parameters.back().size;
    if (request.packed_arguments.size() < needed) {
      return refuse_argument(fmt::format("was given {} of arguments for {}, which takes {}",
                                         byte_size(request.packed_arguments.size()),
                                         kernel_title(kernel.name), needed));
    }
    std::memcpy(packed.data(), request.packed_arguments.data(), needed);
    return Status::Success;
  }
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    // Callers often pass a device pointer where its address belongs.
    const auto address = reinterpret_cast<u64>(request.arguments[i]);
    constexpr u64 kNearNull = 1 << 16;
    if (address < kNearNull || address >= memory::kFirstDeviceAddress) {
      return refuse_argument(fmt::format("needs the host address of argument {} of {}, and was given {:#x}",
                                         i, kernel_title(kernel.name), address));
    }
    std::memcpy(packed.data() + kernel.parameters[i].offset, request.arguments[i], kernel.parameters[i].size);
  }
  return Status::Success;
}

Status load(LoadedKernel** out, const void* function) {
  Symbol* symbol = nullptr;
  CUWHY_TRY(find_kernel(&symbol, function));
  return symbol->load_kernel(out);
}

}  // namespace

Status launch(const LaunchRequest& asked) {
  LaunchRequest request = asked;
  const bool has_no_result = std::exchange(this_thread().launches_by_chevrons, false);
  Symbol* symbol = nullptr;
  LoadedKernel* loaded = nullptr;
  CUWHY_TRY(find_kernel(&symbol, request.function));
  this_thread().kernel = symbol->name;
  if (session::options().names_gpu_arch && !is_dry() && !symbol->library->outline().unusable.empty()) {
    const Status refusal = refuse_architecture(symbol->name, symbol->library->outline().unusable);
    if (has_no_result) await_question();
    return refusal;
  }
  CUWHY_TRY(symbol->load_kernel(&loaded));
  const SharedStream stream = find_stream(request.stream);
  const engine::Kernel& kernel = *loaded->kernel;
  if (request.cluster[0] == 0) request.cluster = kernel.required_cluster;
  const KernelLimits limits = limits_for(*symbol->library, this_thread().device, *loaded, request);
  const Status refusal =
      stream ? check_launch(request, kernel, limits, stream->device) : Status::InvalidResourceHandle;
  if (failed(refusal) && has_no_result) await_question();
  if (failed(refusal) || is_dry()) return refusal;
  if (is_scanning() && !kernel.program) {
    note_blind_work();
    return Status::Success;
  }

  // `#if __CUDA_ARCH__` may have left it a body only in the machine code.
  // Thrust and CUB choose their kernels by the PTX that they find, and some have nothing to do.
  const bool adapts = kernel.name.starts_with("_ZN6thrust") || kernel.name.starts_with("_ZN3cub");
  if (kernel.only_returns && !adapts && !kernel.parameters.empty() &&
      symbol->library->outline().is_built_apart) {
    session::log(Unchecked{
        .name = kernel_title(kernel.name),
        .reason =
            fmt::format("its PTX is for architecture {} and has no body, but this GPU would run other code",
                        kernel.target),
        .help = fmt::format("rebuild it with -arch=compute_{}, or choose another --gpu-arch", profile().arch),
        .skipped_work = true});
  }

  engine::LaunchConfig config{.kernel = &kernel,
                              .grid = request.grid,
                              .block = request.block,
                              .cluster = request.cluster,
                              .dynamic_shared_bytes = static_cast<u32>(request.dynamic_shared_bytes),
                              .memory = &machine().memory,

                              .device = stream->device,
                              .peers = current_gpu().peers | current_gpu().pool_peers,
                              .multiprocessors = profile().multiprocessors,
                              .resident_blocks = resident_in_all(kernel, request),
                              .step_limit = session::options().step_limit,
                              .cooperative = request.cooperative,
                              // Older architectures have no instruction to wait with, and do not overlap.
                              .starts_early = request.starts_early && kernel.target >= 90,
                              .print = [](std::string_view text) { print(stdout, text); },
                              .print_error = [](std::string_view text) { print(stderr, text); }};
  CUWHY_TRY(pack_arguments(config.parameters, kernel, request));
  if (is_scanning() && (!runs_in_scan(config.parameters) || stream->capture)) return Status::Success;
  const auto operation_for = kernel.program->calls_device_runtime ? nesting_operation : kernel_operation;
  return submit(*stream, operation_for(symbol->library->shared_from_this(), std::move(config)));
}

Status most_cluster_blocks(int* out, const void* function) {
  LoadedKernel* loaded = nullptr;
  CUWHY_TRY(load(&loaded, function));
  *out = static_cast<int>(most_cluster_blocks(loaded->allows_large_clusters));
  return Status::Success;
}

Status function_attribute(int* out, int attribute, const void* function) {
  LoadedKernel* loaded = nullptr;
  CUWHY_TRY(load(&loaded, function));
  if (out == nullptr || attribute < 0 || attribute >= kFunctionAttributes) {
    return refuse_argument("was given an unknown attribute, or a null pointer for its result");
  }
  const engine::Kernel& kernel = *loaded->kernel;
  std::array<u32, kFunctionAttributes> values{};
  const bool needs_registers =
      attribute == kRegisters || (attribute == kMostThreads && most_threads(kernel) > kThreadsThatAlwaysFit);
  const u32 registers = needs_registers ? registers_for(*find_symbol(function)->library, this_thread().device,
                                                        *loaded, Question::OneBlock)
                                              .count
                                        : 0;
  values[kMostThreads] = std::min(most_threads(kernel), threads_that_fit(registers));
  values[kStaticSharedBytes] = kernel.static_shared_bytes;
  values[kLocalBytes] = kernel.local_bytes;
  values[kRegisters] = registers != 0 ? registers : kRegistersPerThread;
  // The module's own: CUB's host code picks the tuning that it believes the kernel was compiled with.
  values[kPtxVersion] = kernel.target;
  values[kBinaryVersion] = profile().arch;
  values[kMostDynamicSharedBytes] = most_dynamic_shared(*loaded);
  values[kSharedCarveout] = -1;
  std::ranges::copy(kernel.required_cluster, &values[kClusterWidth]);
  values[kAllowsLargeClusters] = loaded->allows_large_clusters ? 1 : 0;
  *out = static_cast<int>(values.at(attribute));
  return Status::Success;
}

Status set_function_attribute(const void* function, int attribute, int value) {
  LoadedKernel* loaded = nullptr;
  CUWHY_TRY(load(&loaded, function));
  // Programs try the attributes of newer drivers, and do without them.
  if (attribute >= kFunctionAttributes) return Status::InvalidValue;
  if (attribute < kMostDynamicSharedBytes) {
    return refuse_argument(fmt::format("cannot set attribute {}", attribute));
  }
  if (attribute == kAllowsLargeClusters) loaded->allows_large_clusters = value != 0;
  if (attribute != kMostDynamicSharedBytes) return Status::Success;
  CUWHY_TRY(check_shared_opt_in(*loaded->kernel, value));
  loaded->most_dynamic_shared = value;
  return Status::Success;
}

Status function_parameter(const void* function, u64 index, u64* offset, u64* size) {
  LoadedKernel* loaded = nullptr;
  CUWHY_TRY(load(&loaded, function));
  // Callers count a kernel's parameters by asking until this fails.
  if (index >= loaded->kernel->parameters.size()) return Status::InvalidValue;
  if (offset != nullptr) *offset = loaded->kernel->parameters[index].offset;
  if (size != nullptr) *size = loaded->kernel->parameters[index].size;
  return Status::Success;
}

Status function_name(const char** out, const void* function) {
  Symbol* symbol = nullptr;
  CUWHY_TRY(find_kernel(&symbol, function));
  if (out == nullptr) return refuse_argument("was given a null pointer for its result");
  *out = symbol->name;
  return Status::Success;
}

Status resident_blocks(int* out, const void* function, int threads, u64 dynamic_shared_bytes) {
  LoadedKernel* loaded = nullptr;
  CUWHY_TRY(load(&loaded, function));
  if (out == nullptr || threads <= 0)
    return refuse_argument("needs a place for its result, and a block with threads");
  const Registers registers =
      registers_for(*find_symbol(function)->library, this_thread().device, *loaded, Question::Occupancy);
  const bool fits = static_cast<u32>(threads) <= most_threads(*loaded->kernel) &&
                    dynamic_shared_bytes <= most_dynamic_shared(*loaded);
  const u64 shared = loaded->kernel->static_shared_bytes + dynamic_shared_bytes;
  *out = fits ? static_cast<int>(occupancy(threads, shared, registers)) : 0;
  return Status::Success;
}

}  // namespace cuwhy::device
