// Signs that a loaded value is innocent, and the kernel's arithmetic or the buffer's size at fault.
#pragma once

#include "virtual_gpu/cause/index_expression.h"
#include "virtual_gpu/cause/suspects.h"

namespace cuwhy::cause {

struct KernelClue {
  std::string observation;
  std::string help;
};

// `suspect` is the one loaded value that could account for the address, or null if there is none.
std::optional<KernelClue> find_kernel_clue(const DataflowGraph& graph, const Polynomials& polynomials,
                                           const IndexExpression& expression,
                                           const engine::LaunchConfig& config, const Suspect* suspect);

}  // namespace cuwhy::cause
