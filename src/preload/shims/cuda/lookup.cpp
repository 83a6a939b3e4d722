// Driver functions by name, and the callers that need more of the driver than it publishes.
#include <dlfcn.h>

#include <algorithm>

#include "core/session/journal.h"
#include "preload/shims/closed_libraries.h"
#include "preload/shims/entry.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/host_memory.h"
#include "virtual_gpu/device/native_stack.h"
#include "virtual_gpu/device/own_files.h"

namespace cuwhy::shims {
namespace {

using namespace device;

// The functions that got a new signature after the oldest CUDA that we serve, and when. Any other name
// means its _v2, if there is one.
struct Revision {
  std::string_view name;
  int since;
  const char* suffix;
};

constexpr auto kRevisions = std::to_array<Revision>({
    {"cuCtxCreate", 12050, "_v4"},
    {"cuCtxCreate", 11040, "_v3"},
    {"cuCtxCreate", 0, "_v2"},
    {"cuCtxGetDevice", 13000, "_v2"},
    {"cuCtxSynchronize", 13000, "_v2"},
    {"cuGetProcAddress", 12000, "_v2"},
    {"cuGraphAddDependencies", 12030, "_v2"},
    {"cuGraphAddKernelNode", 12000, "_v2"},
    {"cuGraphExecKernelNodeSetParams", 12000, "_v2"},
    {"cuGraphExecUpdate", 12000, "_v2"},
    {"cuGraphGetEdges", 12030, "_v2"},
    {"cuGraphKernelNodeSetParams", 12000, "_v2"},
    {"cuGraphRemoveDependencies", 12030, "_v2"},
    {"cuStreamGetCaptureInfo", 12030, "_v3"},
    {"cuStreamGetCaptureInfo", 11030, "_v2"},
    {"cuStreamGetCtx", 12050, "_v2"},
});

void* find_in_driver(const std::string& name, int version, bool per_thread) {
  // The stub's own entry points, so that one that we lack fails by name when it is called.
  static void* const driver = dlopen(own_file("search/libcuda.so.1").c_str(), RTLD_NOW | RTLD_LOCAL);
  std::vector<std::string> spellings;
  for (const Revision& revision : kRevisions) {
    if (revision.name == name && revision.since <= version) spellings.push_back(name + revision.suffix);
  }
  if (std::ranges::count(kRevisions, name, &Revision::name) == 0) spellings.push_back(name + "_v2");
  spellings.push_back(name);
  for (const std::string& spelling : spellings) {
    for (const char* suffix : {"_ptsz", "_ptds", ""}) {
      if (driver == nullptr || (!per_thread && *suffix != '\0')) continue;
      if (void* function = dlsym(driver, (spelling + suffix).c_str())) return function;
    }
  }
  dlerror();
  return nullptr;
}

Status look_up(const char* name, void** function, int version, u64 flags, int* outcome) {
  constexpr u64 kPerThread = 2;
  if (name == nullptr || function == nullptr) return Status::InvalidValue;
  *function =
      find_in_driver(name, version, flags == kPerThread || (flags == 0 && this_thread().per_thread_stream));
  if (outcome != nullptr) *outcome = *function == nullptr ? 1 : 0;
  return Status::Success;
}
BOTH_ARE(Nothing, cudaGetDriverEntryPointByVersion, cuGetProcAddress_v2, look_up);

DRIVER(Nothing, cuGetProcAddress, (const char* name, void** function, int version, u64 flags)) {
  CUWHY_TRY(look_up(name, function, version, flags, nullptr));
  return *function == nullptr ? Status::SymbolNotFound : Status::Success;
}

RUNTIME(Nothing, cudaGetDriverEntryPoint, (const char* name, void** function, u64 flags)) {
  return look_up(name, function, 11080, flags, nullptr);
}
RUNTIME_SINCE(12, Nothing, cudaGetDriverEntryPoint,
              (const char* name, void** function, u64 flags, int* outcome)) {
  return look_up(name, function, 12000, flags, outcome);
}
RUNTIME_SINCE(13, Nothing, cudaGetDriverEntryPoint,
              (const char* name, void** function, u64 flags, int* outcome)) {
  return look_up(name, function, 13000, flags, outcome);
}

// The function through which the program entered this library.
std::string entry_into(const std::vector<u64>& callers, const ClosedLibrary* library) {
  std::string name;
  for (const u64 address : callers) {
    Dl_info place{};
    if (dladdr(host_pointer(address), &place) == 0 || closed_library(place.dli_fname) != library) continue;
    if (place.dli_sname != nullptr) name = place.dli_sname;
  }
  // NCCL exports each function under a second name, for profilers.
  return name.starts_with("pnccl") ? name.substr(1) : name;
}

std::optional<Unchecked> describe_private_caller() {
  const std::vector<u64> callers = calling_addresses();
  const std::string file(file_name_of(callers.empty() ? "?" : frame_at(callers.front()).binary));
  if (const ClosedLibrary* library = closed_library(file)) {
    if (library->name == nullptr) return std::nullopt;
    const std::string entry = entry_into(callers, library);
    return Unchecked{
        .name = entry.empty() ? library->name : fmt::format("{} ({})", library->name, entry),
        .reason = "cuwhy does not run the kernels of NVIDIA's own libraries",
        .help = "in PyTorch, let --ops auto run the operator on the host; elsewhere, leave this call out"};
  }
  if (file.starts_with("libcudart")) {
    return Unchecked{.name = file,
                     .reason = "cuwhy could not stand in for this CUDA runtime",
                     .help = "use CUDA 11, 12 or 13"};
  }
  const bool is_cupy =
      !callers.empty() && frame_at(callers.front()).binary.find("/cupy_backends/") != std::string::npos;
  return Unchecked{.name = fmt::format("the CUDA runtime inside {}", file),
                   .reason = "it is linked statically, and the file has no symbols by which to replace it",
                   .help = is_cupy ? "install CuPy from conda-forge, whose build keeps those symbols"
                                   : "rebuild with nvcc -cudart shared"};
}

// NVIDIA's own runtime asks for the driver's private tables as it starts. We have none, so this is where
// every copy of it that we have not replaced comes to light.
Status private_table(const void** table) {
  if (table != nullptr) *table = nullptr;
  if (device::is_dry()) return device::stop_dry_call();
  if (auto unchecked = describe_private_caller()) {
    unchecked->skipped_work = true;
    session::count(session::Counter::RuntimeCalls);
    session::log(*unchecked);
  }
  return Status::NotSupported;
}
BOTH_ARE(Nothing, cudaGetExportTable, cuGetExportTable, private_table);

}  // namespace
}  // namespace cuwhy::shims
