#pragma once

#include "virtual_gpu/cause/dataflow_graph.h"

namespace cuwhy::cause {

// The pointer whose lower half alone went into the faulting address, if the whole one would have been good.
std::optional<u64> find_cut_pointer(const DataflowGraph& graph, const memory::AddressSpace& memory,
                                    u64 address);

}  // namespace cuwhy::cause
