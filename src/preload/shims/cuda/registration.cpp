// The calls that nvcc writes into a program.
#include "preload/shims/abi.h"
#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/device/registry.h"

namespace cuwhy::shims {
namespace {

using namespace device;

Library* register_fat_binary(const void* image) noexcept { return register_library(image); }
CUWHY_EXPORT_PLAIN(Api::Runtime, __cudaRegisterFatBinary, register_fat_binary);

Status unregister(Library* library) {
  unregister_library(library);
  return Status::Success;
}
RUNTIME_IS(Nothing, __cudaUnregisterFatBinary, unregister);

Status add_symbol(Library* library, const void* key, const char* /*name_again*/, const char* name) {
  register_symbol(library, key, name);
  return Status::Success;
}
RUNTIME_IS(Nothing, __cudaRegisterFunction, add_symbol);
RUNTIME_IS(Nothing, __cudaRegisterVar, add_symbol);

Status add_managed_variable(Library* library, void** pointer, const char* /*name_again*/, const char* name) {
  library->add_managed_variable(pointer, name);
  return Status::Success;
}
RUNTIME_IS(Nothing, __cudaRegisterManagedVar, add_managed_variable);

// Using one of these is what gets refused, not declaring it.
RUNTIME_IS(Nothing, __cudaRegisterTexture, take_hint);
RUNTIME_IS(Nothing, __cudaRegisterSurface, take_hint);
RUNTIME_IS(Nothing, __cudaRegisterHostVar, take_hint);
RUNTIME_IS(Nothing, __cudaRegisterUnifiedTable, take_hint);
RUNTIME_IS(Nothing, __cudaRegisterFatBinaryEnd, take_hint);

// Before the host's first use of a __managed__ variable. Returns whether it worked.
char initialise_module(Library* library) noexcept {
  const Call span("__cudaInitModule", Needs::Context);
  return span.may_proceed() && !failed(library->bind_managed_variables()) ? 1 : 0;
}
CUWHY_EXPORT_PLAIN(Api::Runtime, __cudaInitModule, initialise_module);

// What stands between <<< and >>>. A launch's arguments may launch kernels themselves.
struct Configuration {
  abi::Dim3 grid;
  abi::Dim3 block;
  u64 dynamic_shared_bytes;
  Handle stream;
};

// Not a vector: programs launch from static destructors, after a thread's objects are gone.
thread_local std::array<Configuration, 16> configurations;
thread_local size_t configuration_count = 0;

Status push_configuration(abi::Dim3 grid, abi::Dim3 block, u64 dynamic_shared_bytes, Handle stream) {
  // Arguments that throw leave theirs behind, so the oldest is overwritten.
  configurations.at(configuration_count++ % configurations.size()) = {grid, block, dynamic_shared_bytes,
                                                                      stream};
  return Status::Success;
}
RUNTIME_IS(Nothing, __cudaPushCallConfiguration, push_configuration);

Status pop_configuration(abi::Dim3* grid, abi::Dim3* block, u64* dynamic_shared_bytes, Handle* stream) {
  if (configuration_count == 0) return Status::InvalidConfiguration;
  const Configuration& top = configurations.at(--configuration_count % configurations.size());
  *grid = top.grid;
  *block = top.block;
  *dynamic_shared_bytes = top.dynamic_shared_bytes;
  *stream = top.stream;
  this_thread().launches_by_chevrons = true;
  return Status::Success;
}
RUNTIME_IS(Nothing, __cudaPopCallConfiguration, pop_configuration);

}  // namespace
}  // namespace cuwhy::shims
