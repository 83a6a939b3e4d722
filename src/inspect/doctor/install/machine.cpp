#include "inspect/doctor/install/machine.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/knowledge/compatibility.h"
#include "core/support/environment.h"
#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/doctor/install/paths.h"

namespace cuwhy::doctor {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 20s;
constexpr int kMajorAttribute = 75;
constexpr int kMinorAttribute = 76;
constexpr int kNotFound = 500;

template <class... Arguments>
int call(void* driver, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function != nullptr ? function(arguments...) : kNotFound;
}

// Makes no context, so it takes no memory from a running job.
int describe_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  Dl_info file;
  if (driver == nullptr || dladdr(dlsym(driver, "cuInit"), &file) == 0) return 0;
  int version = 0;
  int count = 0;
  const int status = call(driver, "cuInit", 0U);
  call(driver, "cuDriverGetVersion", &version);
  dprintf(STDOUT_FILENO, "\ndriver\t%d\t%d\t%s\n", status, version, file.dli_fname);
  if (status == 0) call(driver, "cuDeviceGetCount", &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    int major = 0;
    int minor = 0;
    char name[256] = "";
    if (call(driver, "cuDeviceGet", &device, ordinal) != 0) continue;
    call(driver, "cuDeviceGetAttribute", &major, kMajorAttribute, device);
    call(driver, "cuDeviceGetAttribute", &minor, kMinorAttribute, device);
    call(driver, "cuDeviceGetName", +name, int{sizeof name - 1}, device);
    dprintf(STDOUT_FILENO, "gpu\t%d\t%d\t%s\n", major, minor, name);
  }
  return 0;
}

// libcuda.so.1 is a link to libcuda.so.535.104.05. WSL's is libcuda.so.1.1, which tells nothing.
std::string version_of_driver(const std::string& path) {
  const std::string version = version_in_name(real_path(path));
  return knowledge::major_of(version) > 1 ? version : "";
}

std::string compiler_path() {
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!environment_variable(name).empty()) return environment_variable(name) + "/bin/nvcc";
  }
  for (const std::string& folder : split(environment_variable("PATH"), ":")) {
    if (folder.starts_with('/') && exists(folder + "/nvcc")) return folder + "/nvcc";
  }
  return "/usr/local/cuda/bin/nvcc";
}

}  // namespace

DriverQuery::DriverQuery() : child_(describe_driver) {}

Driver DriverQuery::answer() {
  const Result<std::string> output = child_.finish(kPatience);
  if (!output) return {.silence = output.error().message};
  Driver driver;
  for (const std::string& line : split(*output, "\n")) {
    const std::vector<std::string> fields = split(line, "\t");
    if (fields.size() != 4) continue;
    const int first = std::atoi(fields[1].c_str());
    const int second = std::atoi(fields[2].c_str());
    if (fields[0] == "driver") {
      driver = {.path = fields[3], .version = version_of_driver(fields[3]), .status = first};
      if (second > 0) driver.cuda = fmt::format("{}.{}", second / 1000, second % 1000 / 10);
    } else if (fields[0] == "gpu" && std::ranges::count(driver.gpus, 10 * first + second, &Gpu::arch) == 0) {
      driver.gpus.push_back({10 * first + second, fields[3]});
    }
  }
  return driver;
}

std::string release_in_banner(std::string_view text) {
  constexpr std::string_view kLead = "Cuda compilation tools, release ";
  const size_t at = text.find(kLead);
  if (at == std::string_view::npos) return "";
  text = text.substr(at + kLead.size(), 8);
  return std::string(text.substr(0, text.find_first_not_of("0123456789.")));
}

std::optional<Compiler> find_compiler() {
  const std::string path = compiler_path();
  const Result<std::string> banner = Child({path, "--version"}).finish(kPatience);
  const std::string cuda = banner ? release_in_banner(*banner) : "";
  return cuda.empty() ? std::nullopt : std::optional(Compiler{path, cuda});
}

bool runs_under_wsl() { return !environment_variable("WSL_DISTRO_NAME").empty() || exists("/dev/dxg"); }

}  // namespace cuwhy::doctor
