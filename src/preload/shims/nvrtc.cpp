#include "preload/shims/nvrtc.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include "core/binary/register_limit.h"
#include "core/session/journal.h"
#include "core/support/fork.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/native_stack.h"
#include "virtual_gpu/device/own_files.h"

namespace cuwhy::shims {
namespace {

constexpr int kOldest = 11;
constexpr int kNewest = 13;

std::string file_name(int major) {
  return major == 11 ? "libnvrtc.so.11.2" : fmt::format("libnvrtc.so.{}", major);
}

// The binary's own folder, and those where the loader would look for a library that it needs.
void add_folders(std::vector<std::string>& folders, const std::string& binary) {
  if (const size_t slash = binary.rfind('/'); slash != std::string::npos)
    folders.push_back(binary.substr(0, slash));
  void* handle = dlopen(binary.empty() ? nullptr : binary.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return;
  Dl_serinfo size{};
  if (dlinfo(handle, RTLD_DI_SERINFOSIZE, &size) == 0) {
    std::vector<Dl_serinfo> room(size.dls_size / sizeof size + 1, size);
    if (dlinfo(handle, RTLD_DI_SERINFO, room.data()) == 0) {
      const Dl_serpath* paths = room.front().dls_serpath;
      for (const Dl_serpath& path : std::span(paths, size.dls_cnt)) folders.emplace_back(path.dls_name);
    }
  }
  dlclose(handle);
}

std::vector<std::string> folders_to_search() {
  std::vector<std::string> binaries;
  for (const u64 address : device::calling_addresses()) binaries.push_back(device::frame_at(address).binary);
  dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(binary->dlpi_name);
        return 0;
      },
      &binaries);
  std::vector<std::string> folders;
  for (const std::string& binary : binaries) add_folders(folders, binary);
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = std::getenv(variable)) folders.push_back(std::string(toolkit) + "/lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

// NVRTC opens this companion by name, and some of its builds do not look beside themselves.
void load_builtins(const std::string& folder, int major) {
  glob_t found{};
  if (glob(fmt::format("{}/libnvrtc-builtins.so.{}.*", folder, major).c_str(), 0, nullptr, &found) == 0) {
    dlopen(found.gl_pathv[0], RTLD_LAZY | RTLD_LOCAL);
  }
  globfree(&found);
}

void* open_real(int major) {
  const std::string file = file_name(major);
  void* const stub = dlopen(device::own_file("preload/" + file).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  for (const std::string& folder : folders_to_search()) {
    const std::string path = fmt::format("{}/{}", folder, file);
    void* library = access(path.c_str(), R_OK) == 0 ? dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL) : nullptr;
    if (library == nullptr || library == stub) continue;
    load_builtins(folder, major);
    return library;
  }
  return nullptr;
}

bool is_loaded(int major) {
  std::pair<std::string, bool> search{file_name(major), false};
  dl_iterate_phdr(
      [](dl_phdr_info* binary, size_t, void* state) {
        auto& [file, found] = *static_cast<decltype(search)*>(state);
        const std::string_view path = binary->dlpi_name;
        found |= path.find(file) != std::string_view::npos && !path.ends_with("/preload/" + file);
        return 0;
      },
      &search);
  return search.second;
}

// A look-up in the global scope finds the first of our stubs, whichever version the program has loaded.
void* open_intended(int major) {
  if (major != kOldest || is_loaded(major)) return open_real(major);
  for (int other = kNewest; other > kOldest; --other) {
    if (is_loaded(other)) return open_real(other);
  }
  void* library = open_real(major);
  for (int other = kNewest; library == nullptr && other > kOldest; --other) library = open_real(other);
  return library;
}

template <int major>
void* real(const char* name) {
  static void* const library = open_intended(major);
  return library == nullptr ? nullptr : dlsym(library, name);
}

// sm_80 becomes compute_80, which also saves the time of making machine code.
std::string for_ptx(std::string option, bool after_arch_flag) {
  const bool names_arch =
      after_arch_flag || option.starts_with("-arch") || option.starts_with("--gpu-architecture");
  if (const size_t at = option.find("sm_"); names_arch && at != std::string::npos)
    option.replace(at, 2, "compute");
  return option;
}

std::mutex limits_mutex;
const HeldAcrossFork<limits_mutex> kLimitsHeld;
auto& register_limits = *new std::map<void*, u32>;  // By program.

std::string limit_comment_of(void* program) {
  const std::scoped_lock lock(limits_mutex);
  const auto found = register_limits.find(program);
  return found == register_limits.end() ? "" : binary::register_limit_comment(found->second);
}

template <int major>
int get_ptx_size(void* program, size_t* size) noexcept {
  const int result =
      reinterpret_cast<decltype(&get_ptx_size<major>)>(real<major>("nvrtcGetPTXSize"))(program, size);
  if (result == 0 && *size > 1) *size += limit_comment_of(program).size();
  return result;
}

template <int major>
int get_ptx(void* program, char* ptx) noexcept {
  const int result = reinterpret_cast<decltype(&get_ptx<major>)>(real<major>("nvrtcGetPTX"))(program, ptx);
  if (size_t size = 0; result == 0 && get_ptx_size<major>(program, &size) == 0 && size > 1) {
    const std::string comment = limit_comment_of(program);
    std::memcpy(ptx + size - 1 - comment.size(), comment.c_str(), comment.size() + 1);
  }
  return result;
}

template <int major>
int compile(void* program, int count, const char* const* options) noexcept {
  // Compiling takes a second, and a kernel that is compiled at run time has passed its checks by now.
  if (device::is_dry()) {
    constexpr int kCompilationFailed = 6;
    device::stop_dry_call();
    return kCompilationFailed;
  }
  std::vector<std::string> rewritten;
  for (int i = 0; i < count && options != nullptr; ++i) {
    const bool after_flag =
        i > 0 && (rewritten.back() == "-arch" || rewritten.back() == "--gpu-architecture");
    rewritten.push_back(for_ptx(options[i] == nullptr ? "" : options[i], after_flag));
  }
  {
    const std::scoped_lock lock(limits_mutex);
    register_limits[program] = binary::register_limit_in(fmt::format("{}", fmt::join(rewritten, " ")));
  }
  std::vector<const char*> pointers(rewritten.size());
  std::ranges::transform(rewritten, pointers.begin(), &std::string::c_str);
  const auto compile_program =
      reinterpret_cast<decltype(&compile<major>)>(real<major>("nvrtcCompileProgram"));
  return compile_program(program, static_cast<int>(pointers.size()), pointers.data());
}

template <int major>
Function entry(std::string_view name) {
  if (name == "nvrtcGetCUBIN") name = "nvrtcGetPTX";
  if (name == "nvrtcGetCUBINSize") name = "nvrtcGetPTXSize";
  void* function = real<major>(name.data());
  if (function == nullptr) return nullptr;
  if (name == "nvrtcCompileProgram") return erased(compile<major>);
  if (name == "nvrtcGetPTXSize") return erased(get_ptx_size<major>);
  return name == "nvrtcGetPTX" ? erased(get_ptx<major>) : reinterpret_cast<Function>(function);
}

const char* no_library_text(int /*result*/) { return "NVRTC is not installed"; }

}  // namespace

Function find_nvrtc_entry(int major, const char* name) noexcept {
  try {
    constexpr std::array kByMajor = {entry<11>, entry<12>, entry<13>};
    if (const Function function = kByMajor.at(major - kOldest)(name)) return function;
    if (std::string_view(name) == "nvrtcGetErrorString") return erased(no_library_text);
    if (device::is_dry()) {
      device::stop_dry_call();
      return nullptr;
    }
    session::log(Unchecked{.name = name,
                           .reason = fmt::format("no {} with this function was found", file_name(major)),
                           .help = "put the folder of the program's NVRTC in LD_LIBRARY_PATH"});
  } catch (const std::exception& failure) {
    internal_failure(name, failure.what());
  }
  return nullptr;
}

}  // namespace cuwhy::shims
