// A binary that has the runtime linked in still names its entry points in its symbol table, unless it was
// stripped. Each one is made to jump to the stub of the same name, before any of them has run.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "core/binary/elf.h"
#include "preload/shims/closed_libraries.h"
#include "preload/shims/entry.h"
#include "preload/shims/resolve.h"
#include "virtual_gpu/device/own_files.h"

namespace cuwhy::shims {
namespace {

constexpr u64 kPage = 4096;

struct [[gnu::packed]] Jump {
  std::array<u8, 6> through_next_word = {0xff, 0x25};
  const void* target = nullptr;
};

struct Redirection {
  u64 address;
  const void* target;
};

// The runtime pads its functions to multiples of 16 bytes.
bool has_room(const binary::Symbol& function) {
  return function.size >= sizeof(Jump) || function.address % 16 == 0;
}

// Each major version has entry points that the others lack. Null for no runtime, or one before CUDA 11.
const char* stub_for(const std::vector<binary::Symbol>& functions) {
  const auto has = [&](std::string_view name) {
    return std::ranges::count(functions, name, &binary::Symbol::name) > 0;
  };
  if (!has("__cudaRegisterFatBinary") || !has("cudaStreamCopyAttributes")) return nullptr;
  if (has("cudaGetDeviceProperties_v2")) return "libcudart.so.12";
  return has("__cudaGetKernel") ? "libcudart.so.13" : "libcudart.so.11.0";
}

// Whether the binary needs, or is, this library.
bool mentions(const binary::Elf& elf, std::string_view library) {
  const binary::Bytes names = elf.section(".dynstr").value_or(binary::Bytes{});
  return memmem(names.data(), names.size(), library.data(), library.size()) != nullptr;
}

std::vector<Redirection> find_redirections(binary::Bytes contents, u64 base, bool is_shared_runtime) {
  const auto elf = binary::read_elf(contents);
  if (!elf || (!is_shared_runtime && mentions(*elf, "libcudart"))) return {};
  const auto functions = elf->functions();
  const char* file = stub_for(functions);
  if (file == nullptr || (is_shared_runtime && !mentions(*elf, file))) return {};
  void* stub = dlopen(device::own_file(std::string("preload/") + file).c_str(), RTLD_NOW | RTLD_LOCAL);
  std::vector<Redirection> redirections;
  for (const binary::Symbol& function : functions) {
    const bool of_runtime = function.name.starts_with("cuda") || function.name.starts_with("__cuda");
    if (stub == nullptr || !of_runtime || !has_room(function)) continue;
    if (const void* target = dlsym(stub, std::string(function.name).c_str())) {
      redirections.push_back({base + function.address, target});
    }
  }
  dlerror();
  return redirections;
}

// If this fails the binary keeps its own runtime, which is reported when it asks for the driver.
void redirect(const std::vector<Redirection>& redirections) {
  if (redirections.empty()) return;
  const auto [lowest, highest] = std::ranges::minmax(redirections, {}, &Redirection::address);
  u8* code = device::host_pointer(lowest.address / kPage * kPage);
  const u64 size = highest.address + sizeof(Jump) - device::address_of(code);
  if (mprotect(code, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
  for (const Redirection& redirection : redirections) {
    const Jump jump{.target = redirection.target};
    std::memcpy(device::host_pointer(redirection.address), &jump, sizeof jump);
  }
  mprotect(code, size, PROT_READ | PROT_EXEC);
}

void adopt(std::string_view path, int file, u64 base) {
  if (closed_library(path) != nullptr) return;
  struct stat about {};
  if (fstat(file, &about) != 0) return;
  void* contents = mmap(nullptr, about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (contents == MAP_FAILED) return;
  redirect(find_redirections({static_cast<const u8*>(contents), static_cast<size_t>(about.st_size)}, base,
                             file_name_of(path).starts_with("libcudart.so")));
  munmap(contents, about.st_size);
}

}  // namespace
}  // namespace cuwhy::shims

void cuwhy_adopt_static_runtime(const char* path, int file, unsigned long base) {
  try {
    cuwhy::shims::adopt(path, file, base);
  } catch (const std::exception& failure) {
    cuwhy::shims::internal_failure(path, failure.what());
  }
}
