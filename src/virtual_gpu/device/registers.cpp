#include "virtual_gpu/device/registers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "virtual_gpu/device/library.h"
#include "virtual_gpu/device/profile.h"
#include "virtual_gpu/engine/compiler/register_pressure.h"

namespace cuwhy::device {
namespace {

// Below this peak in the PTX, ptxas stays within the 64 that any block has room for.
constexpr u32 kPeakOfInterest = 24;
// Of its count over that peak.
constexpr u32 kUsualExcess = 4;

// 0 if there is no ptxas, or it refuses. A PTX name cannot hold a quote.
u32 ask_ptxas(std::string_view ptx, std::string_view name) {
  const int file = memfd_create("cuwhy-ptx", MFD_CLOEXEC);
  const std::string command = fmt::format(
      R"(PATH="$PATH:$CUDA_HOME/bin:/usr/local/cuda/bin" ptxas -v -arch=sm_{} -e '{}' -o /dev/null /proc/{}/fd/{} 2>&1)",
      profile().arch, name, getpid(), file);
  u32 count = 0;
  const bool is_written = write(file, ptx.data(), ptx.size()) == static_cast<ssize_t>(ptx.size());
  if (FILE* output = is_written ? popen(command.c_str(), "re") : nullptr) {
    for (std::array<char, 512> line{}; std::fgets(line.data(), line.size(), output) != nullptr;)
      std::sscanf(line.data(), "ptxas info : Used %u registers", &count);
    pclose(output);
  }
  close(file);
  return count;
}

}  // namespace

Registers count_registers(Library& library, int device, const engine::Kernel& kernel) {
  if (library.outline().has_machine_code) return {registers_of(library.image(), kernel.name)};
  // Under a bound on its blocks, ptxas spills whatever does not fit.
  if (kernel.max_threads != 0 || kernel.required_block[0] != 0) return {};
  const u32 peak = engine::peak_registers(kernel);
  if (peak < kPeakOfInterest) return {};
  const u32 limit = kernel.register_limit != 0 ? kernel.register_limit : library.outline().register_limit;
  if (const u32 count = ask_ptxas(library.module_on(device).text(), kernel.name))
    return {std::min(count, limit), Registers::Source::Ptxas};
  return {std::min(engine::least_registers(kernel), limit), Registers::Source::Loop,
          std::min(peak + kUsualExcess, limit)};
}

}  // namespace cuwhy::device
