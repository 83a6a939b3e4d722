#pragma once

#include "virtual_gpu/cause/dataflow_graph.h"

namespace cuwhy::cause {

// Whether the failed assertion tests the value at `address` itself, as `id < rows` does. One that tests
// `id * stride + column < size` states no range for it: the stride may be what is wrong.
bool asserts_range_of(const DataflowGraph& graph, u64 address);

}  // namespace cuwhy::cause
