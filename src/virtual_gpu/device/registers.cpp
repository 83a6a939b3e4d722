#include "virtual_gpu/device/registers.h"

#include <algorithm>

#include "virtual_gpu/device/library.h"
#include "virtual_gpu/device/ptxas.h"
#include "virtual_gpu/engine/compiler/register_pressure.h"
#include "virtual_gpu/engine/program.h"

namespace cuwhy::device {
namespace {

// Below this peak in the PTX, ptxas stays within the 64 that any block has room for.
constexpr u32 kPeakOfInterest = 24;
// Of its count over that peak.
constexpr u32 kUsualExcess = 4;

}  // namespace

Registers count_registers(Library& library, int device, const engine::Kernel& kernel) {
  const ImageOutline& outline = library.outline();
  if (outline.has_machine_code) return {registers_of(library.image(), kernel.name)};
  // Under a bound on its blocks, ptxas spills whatever does not fit.
  if (kernel.max_threads != 0 || kernel.required_block[0] != 0) return {};
  const u32 peak = engine::peak_registers(kernel);
  if (peak < kPeakOfInterest) return {};
  // A function that is compiled on its own has been seen to take twice its peak.
  const u32 possible = (kernel.program->routines.size() > 1 ? 2 * peak : peak) + kUsualExcess;
  const u32 limit = kernel.register_limit != 0 ? kernel.register_limit : outline.register_limit;
  const Result<u32> count = registers_by_ptxas(library.module_on(device), kernel, outline.is_relocatable);
  if (count) return {std::min(*count, limit), Registers::Source::Ptxas};
  return {std::min(engine::least_registers(kernel), limit), Registers::Source::Loop,
          std::min(possible, limit), count.error().message};
}

}  // namespace cuwhy::device
