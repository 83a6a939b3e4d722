#include "virtual_gpu/device/registers.h"

#include <algorithm>

#include "virtual_gpu/device/launch_limits.h"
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

Registers count_registers(Library& library, int device, const engine::Kernel& kernel, Question question) {
  const ImageOutline& outline = library.outline();
  if (outline.has_machine_code) return {registers_of(library.image(), kernel.name)};
  // Under a bound on its blocks, ptxas spills whatever does not fit.
  const bool is_bounded = kernel.max_threads != 0 || kernel.required_block[0] != 0;
  if (question == Question::OneBlock && is_bounded) return {.is_skipped = true};
  const u32 peak = engine::peak_registers(kernel);
  if (question == Question::OneBlock && peak < kPeakOfInterest) return {.is_skipped = true};
  const u32 limit = kernel.register_limit != 0 ? kernel.register_limit : outline.register_limit;
  const Result<u32> count = registers_by_ptxas(library.module_on(device), kernel, outline.is_relocatable);
  if (count) return {std::min(*count, limit), Registers::Source::Ptxas};
  // A function that is compiled on its own has been seen to take twice its peak.
  u32 possible = std::min((kernel.program->routines.size() > 1 ? 2 * peak : peak) + kUsualExcess, limit);
  while (is_bounded && possible > 0 && threads_that_fit(possible) < most_threads(kernel)) --possible;
  return {is_bounded ? 0 : std::min(engine::least_registers(kernel), limit), Registers::Source::Loop,
          possible, count.error().message};
}

}  // namespace cuwhy::device
