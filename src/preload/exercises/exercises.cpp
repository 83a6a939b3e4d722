// cuwhy_exercises NAME: a small program on the driver's API, with one known fault.
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

#include "preload/recorder/rule_tests.h"

// The recorder has both. It adds markers only to the graphs of a program whose symbols show how it makes
// them.
extern "C" [[gnu::weak, gnu::visibility("default")]] int cuStreamBeginCapture_v2(cuwhy::u64 stream, int mode);
namespace cuwhy::recorder {
extern "C" [[gnu::weak]] decltype(cuwhy_recorder_test_rule) cuwhy_recorder_test_rule;
}

namespace cuwhy {
namespace {

using recorder::cuwhy_recorder_test_rule;
using recorder::Handle;

constexpr int kNoGpu = 3;
constexpr unsigned kSeconds = 10;
constexpr u64 kFarAway = u64{1} << 38;
constexpr u64 kLarge = 2 << 20;

constexpr std::pair<const char*, const char*> kSource[] = {
#include "kernels.inc"
};

template <class... Args>
int call(const char* name, Args... args) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto function = reinterpret_cast<int (*)(Args...)>(driver != nullptr ? dlsym(driver, name) : nullptr);
  return function != nullptr ? function(args...) : recorder::kNotInitialized;
}

class Gpu {
 public:
  Gpu() {
    Handle context = 0;
    if (call("cuInit", 0U) != 0 || call("cuDevicePrimaryCtxRetain", &context, 0) != 0 ||
        call("cuCtxSetCurrent", context) != 0 || call("cuModuleLoadData", &module_, kSource[0].second) != 0 ||
        call("cuStreamCreate", &stream, 1U) != 0) {
      std::exit(kNoGpu);
    }
    spare_ = allocate(sizeof(u32));
  }

  u64 allocate(u64 size) const {
    u64 address = 0;
    call("cuMemAllocAsync", &address, size, stream);
    return address;
  }

  void launch(const char* name, u64 address, u64 offset = 0) const {
    Handle kernel = 0;
    std::array<void*, 2> arguments = {&address, &offset};
    if (call("cuModuleGetFunction", &kernel, module_, name) == 0)
      call("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, stream, arguments.data(), nullptr);
  }

  // With work on both sides, so that blaming a neighbour shows.
  void store_at(u64 address, u64 offset) const {
    launch("innocent", spare_);
    launch("culprit", address, offset);
    launch("innocent", spare_);
  }

  void store_in_graph(u64 address, u64 offset) const {
    Handle graph = 0;
    Handle instance = 0;
    cuStreamBeginCapture_v2(stream, 0);
    store_at(address, offset);
    call("cuStreamEndCapture", stream, &graph);
    call("cuGraphInstantiateWithFlags", &instance, graph, u64{0});
    call("cuGraphLaunch", instance, stream);
  }

  // Of this many integers, each must be from 0 to 9.
  void test_rule(u64 address, u64 count) const {
    const recorder::RuleTest test{
        .count = count, .high = 9, .type = 1, .dimensions = 1, .strides = {sizeof(u32)}};
    cuwhy_recorder_test_rule(&test, "null", 0, stream, address, 0);
  }

  Handle stream = 0;

 private:
  Handle module_ = 0;
  u64 spare_ = 0;
};

bool correct(const Gpu& gpu) {
  const u64 small = gpu.allocate(12);
  const u64 large = gpu.allocate(kLarge);
  call("cuMemsetD8Async", large, u8{0}, kLarge, gpu.stream);
  gpu.test_rule(large, kLarge / sizeof(u32));
  gpu.store_at(small, 8);
  gpu.store_in_graph(large, kLarge - sizeof(u32));
  std::array<u32, 2> stored{};
  call("cuMemcpyDtoHAsync_v2", stored.data(), small + 8, sizeof(u32), gpu.stream);
  call("cuMemcpyDtoHAsync_v2", &stored[1], large + kLarge - sizeof(u32), sizeof(u32), gpu.stream);
  call("cuMemFreeAsync", small, gpu.stream);
  return call("cuStreamSynchronize", gpu.stream) == 0 && stored == std::array<u32, 2>{1000, 1000};
}

void killed(const Gpu& gpu) {
  u32* has_started = nullptr;
  constexpr unsigned kMapped = 2;
  if (call("cuMemHostAlloc", &has_started, sizeof(u32), kMapped) != 0) return;
  *has_started = 0;
  gpu.launch("wait_for_ever", reinterpret_cast<u64>(has_started));
  while (__atomic_load_n(has_started, __ATOMIC_RELAXED) == 0) call("cuStreamQuery", gpu.stream);
  std::raise(SIGKILL);
}

void rule(const Gpu& gpu) {
  const u64 ids = gpu.allocate(kLarge);
  call("cuMemsetD8Async", ids, u8{0}, kLarge, gpu.stream);
  gpu.store_at(ids, 70000 * sizeof(u32));
  gpu.test_rule(ids, kLarge / sizeof(u32));
  gpu.launch("culprit", ids, kFarAway);
}

void freed(const Gpu& gpu) {
  const u64 address = gpu.allocate(4096);
  call("cuMemFreeAsync", address, gpu.stream);
  gpu.store_at(address, 0);
}

int run(std::string_view name) {
  const std::map<std::string_view, void (*)(const Gpu&)> faults = {
      {"launch", [](const Gpu& gpu) { gpu.store_at(gpu.allocate(4096), kFarAway); }},
      {"killed", killed},
      {"graph", [](const Gpu& gpu) { gpu.store_in_graph(gpu.allocate(4096), kFarAway); }},
      {"rule", rule},
      {"red-zone", [](const Gpu& gpu) { gpu.store_at(gpu.allocate(4096), 4096); }},
      {"guard-page", [](const Gpu& gpu) { gpu.store_at(gpu.allocate(kLarge), kLarge); }},
      {"freed", freed},
  };
  if (cuwhy_recorder_test_rule == nullptr || (name != "correct" && !faults.contains(name))) {
    std::fputs("this program is for `cuwhy record --self-test`\n", stderr);
    return 2;
  }
  alarm(kSeconds);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  const Gpu gpu;
  if (name == "correct") return correct(gpu) ? 0 : 1;
  faults.at(name)(gpu);
  return call("cuStreamSynchronize", gpu.stream) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace cuwhy

int main(int argc, char** argv) { return cuwhy::run(argc == 2 ? argv[1] : ""); }
