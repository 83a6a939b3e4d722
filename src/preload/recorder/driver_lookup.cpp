#include "preload/recorder/driver_lookup.h"

#include <dlfcn.h>

#include <cstring>

#include "core/support/files.h"
#include "preload/recorder/objects.h"
#include "preload/shims/closed_libraries.h"

namespace cuwhy::recorder {
namespace {

using LookUp = void* (*)(void*, const char*);

// Inductor's launcher and PyTorch's kernels that are compiled at run time get the driver's functions from it.
bool is_torch_loader(u64 caller) {
  Dl_info function{};
  return dladdr(pointer_to<void>(caller), &function) != 0 && function.dli_sname != nullptr &&
         std::string_view(function.dli_sname).starts_with("_ZN2at14DynamicLibrary");
}

bool keeps_real_function(u64 caller, const Hook& hook) {
  if (is_torch_loader(caller)) return false;
  const std::string_view path = object_at(caller).path;
  // Its source is public, and it launches through the driver's published functions. Its memory stays its own.
  if (file_name_of(path).starts_with("libnccl")) {
    const std::string_view name = hook.public_name;
    return !name.starts_with("cuLaunchKernel") && name != "cuGetProcAddress";
  }
  return is_nvidias_or_ours(path);
}

// It may be called before any constructor has run.
LookUp real_dlsym() {
  static constinit std::atomic<void*> found = nullptr;
  if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  return reinterpret_cast<LookUp>(found.load());
}

const Hook* hook_named(const char* name) {
  for (const Hook& hook : hooks()) {
    if (std::strcmp(hook.real->name(), name) == 0) return &hook;
  }
  return nullptr;
}

void* look_up_in_driver(void* library, const char* name) {
  void* function = real_dlsym()(library, name);
  if (function == nullptr) return nullptr;
  const Hook& hook = *hook_named(name);
  return function == hook.real->target() ? hook.ours : function;
}

}  // namespace

bool is_nvidias_or_ours(std::string_view path) {
  const std::string_view file = file_name_of(path);
  return shims::closed_library(path) != nullptr || file.starts_with("libcudart") ||
         file.starts_with("libcuda.") || file.starts_with("libnvidia") || file.starts_with("libcuwhy");
}

// dlsym.S jumps to what this returns. The real one must see its own caller, for RTLD_NEXT and RTLD_DEFAULT.
extern "C" LookUp choose_dlsym(void* library, const char* name, u64 caller) {
  const bool is_ours = library != RTLD_NEXT && library != RTLD_DEFAULT && name != nullptr && name[0] == 'c' &&
                       name[1] == 'u' && hook_named(name) != nullptr &&
                       !keeps_real_function(caller, *hook_named(name));
  return is_ours ? look_up_in_driver : real_dlsym();
}

void substitute(u64 caller, const char* name, void** function, int version, u64 flags) noexcept {
  if (name == nullptr || function == nullptr || *function == nullptr) return;
  for (const Hook& hook : hooks()) {
    if (std::strcmp(hook.public_name, name) != 0 || hook.real->target() == nullptr) continue;
    const bool is_this_version = version == kUnknownVersion ? *function == hook.real->target()
                                                            : version >= hook.since && version < hook.until;
    if (!is_this_version || (hook.has_stream && hook.is_per_thread != (flags == kPerThreadFlag))) continue;
    if (!keeps_real_function(caller, hook)) *function = hook.ours;
    return;
  }
}

}  // namespace cuwhy::recorder
