#include <algorithm>

#include "preload/shims/entry.h"
#include "virtual_gpu/device/registry.h"

namespace cuwhy::shims {
namespace {

using namespace device;

// The options are for a compiler, which we do without. Only its limits on registers matter.
u32 register_limit_of(unsigned count, const int* options, const u64* values) {
  enum { kMostRegisters = 0, kThreadsPerBlock = 1, kLeastBlocks = 31, kMostThreads = 32 };
  u32 limit = binary::kNoRegisterLimit;
  for (unsigned i = 0; i < count && options != nullptr && values != nullptr; ++i) {
    if (options[i] == kMostRegisters && static_cast<u32>(values[i]) != 0)
      limit = std::min(limit, static_cast<u32>(values[i]));
    if (options[i] == kThreadsPerBlock || options[i] == kLeastBlocks || options[i] == kMostThreads)
      limit = std::min(limit, binary::kRegistersThatAlwaysFit);
  }
  return limit;
}

Status load_limited(Handle* out, Ptx ptx, u32 register_limit) {
  ptx.register_limit = std::min(ptx.register_limit, register_limit);
  return load_library(out, std::move(ptx));
}
Status load_data_with_options(Handle* out, const void* image, unsigned count, const int* options,
                              const u64* values) {
  if (image == nullptr) return refuse_argument("was given a null image");
  return load_limited(out, ptx_at(image), register_limit_of(count, options, values));
}
Status load_data(Handle* out, const void* image) {
  return load_data_with_options(out, image, 0, nullptr, nullptr);
}
Status load_library_data(Handle* out, const void* image, const int* options, const u64* values,
                         unsigned count) {
  return load_data_with_options(out, image, count, options, values);
}
Status load_file_with_options(Handle* out, const char* path, const int* options, const u64* values,
                              unsigned count) {
  std::vector<u8> image;
  CUWHY_TRY(read_image_file(&image, path));
  return load_limited(out, ptx_in(image), register_limit_of(count, options, values));
}
Status load_file(Handle* out, const char* path) {
  return load_file_with_options(out, path, nullptr, nullptr, 0);
}
DRIVER_IS(Context, cuModuleLoadData, load_data);
DRIVER_IS(Context, cuModuleLoadDataEx, load_data_with_options);
DRIVER_IS(Context, cuModuleLoadFatBinary, load_data);
BOTH_ARE(Gpu, cudaLibraryLoadData, cuLibraryLoadData, load_library_data);
DRIVER_IS(Context, cuModuleLoad, load_file);
BOTH_ARE(Gpu, cudaLibraryLoadFromFile, cuLibraryLoadFromFile, load_file_with_options);
DRIVER_IS(Cleanup, cuModuleUnload, unload_library);
BOTH_ARE(Cleanup, cudaLibraryUnload, cuLibraryUnload, unload_library);

DRIVER_IS(Context, cuModuleGetFunction, kernel_handle);
BOTH_ARE(Context, cudaLibraryGetKernel, cuLibraryGetKernel, kernel_handle);
DRIVER_IS(Context, cuModuleGetGlobal_v2, library_variable);
BOTH_ARE(Context, cudaLibraryGetGlobal, cuLibraryGetGlobal, library_variable);
BOTH_ARE(Context, cudaLibraryGetManaged, cuLibraryGetManaged, library_variable);
DRIVER_IS(Context, cuModuleGetFunctionCount, count_kernels);
BOTH_ARE(Context, cudaLibraryGetKernelCount, cuLibraryGetKernelCount, count_kernels);
DRIVER_IS(Context, cuModuleEnumerateFunctions, list_kernels);
BOTH_ARE(Context, cudaLibraryEnumerateKernels, cuLibraryEnumerateKernels, list_kernels);
DRIVER(Context, cuLibraryGetModule, (Handle * module, Handle library)) { return give(module, library); }

DRIVER(Gpu, cuModuleGetLoadingMode, (int* mode)) {
  constexpr int kLazy = 2;
  return give(mode, kLazy);
}

// Programs use the linker to turn pieces of PTX into a cubin. Ours hands PTX back.
struct Link {
  std::vector<std::string> inputs;
  std::string ptx;
  u32 register_limit = binary::kNoRegisterLimit;
};

auto& links = *new HandleTable<Link>("a linker state");

DRIVER(Context, cuLinkCreate_v2, (unsigned count, const int* options, const u64* values, Handle* link)) {
  return links.add(std::make_shared<Link>(Link{.register_limit = register_limit_of(count, options, values)}),
                   link);
}

DRIVER(Context, cuLinkAddData_v2,
       (Handle link, int /*type*/, const u8* data, u64 size, const char* /*name*/, unsigned count,
        const int* options, const u64* values)) {
  const auto found = links.find(link);
  if (!found) return Status::InvalidResourceHandle;
  if (data == nullptr) return refuse_argument("was given a null image");
  if (std::string_view(reinterpret_cast<const char*>(data), size).starts_with("!<arch>"))
    return unsupported("for a static library", "give it the library's PTX or fat binaries one by one");
  Ptx ptx = ptx_in({data, size});
  if (failed(ptx.status)) return unsupported("for this input: " + ptx.reason, ptx.help);
  found->register_limit =
      std::min({found->register_limit, ptx.register_limit, binary::register_limit_of_ptx(ptx.text),
                register_limit_of(count, options, values)});
  found->inputs.push_back(std::move(ptx.text));
  return Status::Success;
}

DRIVER(Context, cuLinkAddFile_v2,
       (Handle link, int type, const char* path, unsigned count, const int* options, const u64* values)) {
  std::vector<u8> contents;
  CUWHY_TRY(read_image_file(&contents, path));
  return cuLinkAddData_v2_0(link, type, contents.data(), contents.size(), path, count, options, values);
}

DRIVER(Context, cuLinkComplete, (Handle link, const char** image, u64* size)) {
  const auto found = links.find(link);
  if (!found) return Status::InvalidResourceHandle;
  Ptx ptx = linked(found->inputs);
  if (failed(ptx.status)) return unsupported("for these inputs: " + ptx.reason);
  found->ptx = std::move(ptx.text) + binary::register_limit_comment(found->register_limit);
  if (size != nullptr) *size = found->ptx.size() + 1;
  return give(image, found->ptx.c_str());
}

DRIVER(Cleanup, cuLinkDestroy, (Handle link)) { return links.remove(link); }

}  // namespace
}  // namespace cuwhy::shims
