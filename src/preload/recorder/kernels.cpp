#include "preload/recorder/kernels.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/binary/elf.h"
#include "core/support/files.h"
#include "preload/recorder/capture.h"
#include "preload/recorder/objects.h"

namespace cuwhy::recorder {
namespace {

// Both from CUDA 12.3.
constinit DriverFunction function_name("cuFuncGetName");
constinit DriverFunction kernel_name("cuKernelGetName");

// Both from CUDA 12.4.
constinit DriverFunction function_parameter("cuFuncGetParamInfo");
constinit DriverFunction kernel_parameter("cuKernelGetParamInfo");
constinit Forward function_of_symbol("cudaGetFuncBySymbol");

struct Module {
  const void* image = nullptr;
  u64 owner = 0;
  std::string ptx;
  std::vector<const void*> functions;
};

struct Registry {
  std::mutex mutex;  // Its holder calls nothing outside this file.
  std::unordered_map<const void*, Kernel> kernels;
  std::unordered_map<Handle, Module> modules;
  std::unordered_set<std::string> names;
  std::set<std::vector<u32>> signatures;
  std::unordered_map<const void*, std::span<const u32>> signature_of;  // Only for those in `kernels`.
  std::unordered_set<const void*> looked_up;
  u64 registered = 0;
};

// Counts up when a function that was looked up may come to mean another kernel.
constinit std::atomic<u64> meanings = 0;

void forget_meaning(Registry& known, const void* function) {
  known.signature_of.erase(function);
  if (known.looked_up.erase(function) != 0) ++meanings;
}

// Never destroyed: binaries unregister their kernels as the process exits.
Registry& registry() {
  static Registry* const made = [] {
    const auto unlock = [] { registry().mutex.unlock(); };
    pthread_atfork([] { registry().mutex.lock(); }, unlock, unlock);
    return new Registry;
  }();
  return *made;
}

template <class Work>
void with_registry(Work work) noexcept try {
  const std::scoped_lock lock(registry().mutex);
  work(registry());
} catch (const std::exception&) {
  return;
}

Kernel with_own_name(Registry& known, const char* name, Handle module, const void* function) {
  const char* kept = known.names.emplace(name).first->c_str();
  return {.name = kept, .identity = address_of(kept), .module = module, .function = function};
}

void add(Registry& known, const void* function, const Kernel& kernel) {
  const auto old = known.kernels.find(function);
  if (old == known.kernels.end() || old->second.identity != kernel.identity ||
      old->second.module != kernel.module)
    forget_meaning(known, function);
  if (known.kernels.insert_or_assign(function, kernel).second)
    known.modules[kernel.module].functions.push_back(function);
}

std::string ptx_in(const void* image, int arch) {
  constexpr u32 kWrapperMagic = 0x466243b1;
  if (std::memcmp(image, &kWrapperMagic, sizeof kWrapperMagic) == 0)
    image = static_cast<const void* const*>(image)[1];
  // Only the image itself tells its size, and the driver has accepted it.
  const binary::Bytes bytes(static_cast<const u8*>(image), size_t{1} << 32);
  if (binary::is_elf(bytes)) {
    // A cubin with line information, as Triton's are, holds its source with a NUL for each newline.
    const auto elf = binary::read_elf(bytes);
    const binary::Bytes source =
        elf ? elf->section(".nv_debug_ptx_txt").value_or(binary::Bytes{}) : binary::Bytes{};
    std::string text(source.begin(), source.end());
    std::ranges::replace(text, '\0', '\n');
    return text;
  }
  if (!binary::is_fatbin(bytes)) return static_cast<const char*>(image);
  const auto fatbin = binary::read_fatbin(bytes);
  const binary::Image* best = fatbin ? fatbin->best_ptx(arch) : nullptr;
  if (best == nullptr) return {};
  auto text = binary::unpack(*best);
  return text ? std::move(*text) : "";
}

std::vector<u32> ask_parameter_sizes(const Kernel& kernel) {
  const void* function = kernel.function;
  if (function == nullptr || function_parameter.target() == nullptr) return {};
  if (kernel.owner != 0 && function_of_symbol.call(kernel.owner, &function, kernel.function) != 0) return {};
  std::vector<u32> sizes;
  for (DriverFunction* ask : {&function_parameter, &kernel_parameter}) {
    u64 offset = 0;
    u64 size = 0;
    while ((*ask)(function, sizes.size(), &offset, &size) == 0) sizes.push_back(static_cast<u32>(size));
    if (!sizes.empty() || kernel.owner != 0) break;
  }
  return sizes;
}

}  // namespace

void note_registered_module(Handle module, const void* image, u64 owner) noexcept {
  with_registry([&](Registry& known) { known.modules[module] = {image, owner}; });
}

u64 owner_of(Handle module, u64 otherwise) noexcept {
  with_registry([&](Registry& known) {
    const auto found = known.modules.find(module);
    if (found != known.modules.end() && found->second.owner != 0) otherwise = found->second.owner;
  });
  return otherwise;
}

void note_loaded_module(Handle module, const void* image) noexcept {
  if (!captures_kernels()) return;
  // The oldest architecture's PTX runs on any.
  with_registry([&](Registry& known) { known.modules[module].ptx = ptx_in(image, 0); });
}

void note_loaded_file(Handle module, const char* path) noexcept {
  if (!captures_kernels()) return;
  with_registry([&](Registry& known) { known.modules[module].ptx = ptx_in(contents_of(path).c_str(), 0); });
}

void forget_module(Handle module) noexcept {
  with_registry([&](Registry& known) {
    const auto forgotten = known.modules.extract(module);
    if (!forgotten) return;
    for (const void* function : forgotten.mapped().functions) {
      known.kernels.erase(function);
      forget_meaning(known, function);
    }
  });
}

void note_registered_kernel(const void* function, Handle module, const char* name, u64 owner) noexcept {
  with_registry([&](Registry& known) {
    // Binaries that instantiate one template share its host function, and the later one may be unloaded.
    if (!known.kernels.contains(function))
      add(known, function, {name, ++known.registered, owner, module, function});
  });
}

void note_loaded_kernel(const void* function, Handle module, const char* name) noexcept {
  with_registry([&](Registry& known) { add(known, function, with_own_name(known, name, module, function)); });
}

void note_alias(const void* alias, const void* function) noexcept {
  with_registry([&](Registry& known) {
    if (const auto found = known.kernels.find(function); found != known.kernels.end())
      add(known, alias, Kernel(found->second));
  });
}

Kernel runtime_kernel(const void* function) noexcept {
  Kernel kernel;
  with_registry([&](Registry& known) {
    if (const auto found = known.kernels.find(function); found != known.kernels.end()) kernel = found->second;
  });
  return kernel;
}

Kernel unnamed_kernel(const void* function) noexcept {
  return {.name = nullptr,
          .identity = digest_with(scramble(meanings), address_of(function)),
          .function = function};
}

void look_up(Kernel& kernel) noexcept {
  if (kernel.name != nullptr) return;
  Kernel found;
  with_registry([&](Registry& known) {
    known.looked_up.insert(kernel.function);
    if (const auto entry = known.kernels.find(kernel.function); entry != known.kernels.end())
      found = entry->second;
  });
  found.identity = kernel.identity;
  kernel = found;
}

Kernel driver_kernel(const void* function) noexcept {
  Kernel kernel = runtime_kernel(function);
  if (kernel.identity != 0 || function == nullptr) return kernel;
  // A launch takes a CUfunction or a CUkernel.
  const char* name = nullptr;
  if ((function_name(&name, function) == 0 || kernel_name(&name, function) == 0) && name != nullptr)
    with_registry([&](Registry& known) { kernel = with_own_name(known, name, 0, function); });
  return kernel;
}

std::span<const u32> parameter_sizes(const Kernel& kernel) {
  std::optional<std::span<const u32>> sizes;
  with_registry([&](Registry& known) {
    if (const auto found = known.signature_of.find(kernel.function); found != known.signature_of.end())
      sizes = found->second;
  });
  if (sizes) return *sizes;
  const std::vector<u32> asked = ask_parameter_sizes(kernel);
  with_registry([&](Registry& known) {
    sizes = *known.signatures.insert(asked).first;
    if (known.kernels.contains(kernel.function)) known.signature_of[kernel.function] = *sizes;
  });
  return sizes.value_or(std::span<const u32>());
}

std::string ptx_of(Handle module, int arch) {
  std::string ptx;
  with_registry([&](Registry& known) {
    const auto found = known.modules.find(module);
    if (found == known.modules.end()) return;
    ptx = found->second.image != nullptr ? ptx_in(found->second.image, arch) : found->second.ptx;
  });
  return ptx;
}

}  // namespace cuwhy::recorder
