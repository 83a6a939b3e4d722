// Reads and lowers a module, and runs its kernels for a while: no PTX may harm the process.
#include <cstring>

#include "target.h"
#include "virtual_gpu/engine/launch.h"

namespace cuwhy::fuzz {
namespace {

void run(const engine::Kernel& kernel, memory::AddressSpace& memory) {
  const u64 buffer = memory.allocate(memory::Kind::Device, 0, 4096, nullptr)->address;
  engine::LaunchConfig config{.kernel = &kernel,
                              .block = {40, 1, 1},
                              .dynamic_shared_bytes = 256,
                              .parameters = std::vector<u8>(kernel.parameter_bytes),
                              .memory = &memory,
                              .step_limit = 2000,
                              .print = touch};
  for (const engine::Parameter& parameter : kernel.parameters) {
    const u64 value = parameter.size == sizeof buffer ? buffer : 3;
    std::memcpy(config.parameters.data() + parameter.offset, &value,
                std::min<size_t>(parameter.size, sizeof value));
  }
  for (const auto compilation : {engine::Compilation::Never, engine::Compilation::Always}) {
    config.compilation = compilation;
    engine::Launch(config).run();
  }
  memory.free(buffer, nullptr);
}

void read_ptx(Input input) {
  static memory::AddressSpace memory;
  const auto module = engine::Module::load(std::string(as_text(input)), memory, 0);
  if (!module) return;
  for (const std::string& name : (*module)->kernel_names()) {
    if (const auto kernel = (*module)->kernel(name)) run(**kernel, memory);
  }
}

}  // namespace
}  // namespace cuwhy::fuzz

CUWHY_FUZZ(cuwhy::fuzz::read_ptx)
