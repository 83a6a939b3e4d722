#include "preload/shims/resolve.h"

#include "preload/shims/entry.h"
#include "preload/shims/missing.h"
#include "preload/shims/nvrtc.h"

void* cuwhy_resolve(const char* library, int major, const char* name, void** slot) {
  using namespace cuwhy::shims;
  const std::string_view stub = library;
  Api api = Api::Blas;
  if (stub == "cudart") api = Api::Runtime;
  if (stub == "cuda") api = Api::Driver;
  if (stub == "cusparse") api = Api::Sparse;
  if (stub == "nvidia-ml") api = Api::Nvml;
  if (stub == "cupti") api = Api::Cupti;
  if (stub == "nvrtc") api = Api::Nvrtc;
  const Function function = api == Api::Nvrtc ? find_nvrtc_entry(major, name) : find_entry(api, major, name);
  if (function == nullptr) return reinterpret_cast<void*>(log_missing(api, name));
  __atomic_store_n(slot, reinterpret_cast<void*>(function), __ATOMIC_RELEASE);
  return reinterpret_cast<void*>(function);
}
