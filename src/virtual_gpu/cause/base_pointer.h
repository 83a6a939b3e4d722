#pragma once

#include "virtual_gpu/cause/dataflow_graph.h"

namespace cuwhy::cause {

// The generic pointer into an allocation or array that the faulting address was reached from by adding,
// however far the address has ended up from it. Nothing unless there is exactly one.
std::optional<u64> find_base_pointer(const DataflowGraph& graph, const engine::LaunchConfig& config,
                                     engine::Space space);

}  // namespace cuwhy::cause
