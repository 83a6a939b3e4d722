// Would the fault still happen if one value in memory were another?
#pragma once

#include "virtual_gpu/cause/dataflow_graph.h"

namespace cuwhy::cause {

enum class Outcome : u8 {
  Faults,   // Or cannot be told.
  Avoided,  // The thread no longer gets to the access.
  Passes,   // It makes the access inside the allocation, or satisfies the assertion.
};

// `base` is a pointer into the allocation that the access is meant for.
Outcome try_value(Rerun& rerun, const DataflowGraph& graph, const engine::Fault& fault, u64 base,
                  const Patch& patch);

// Whether the thread still comes to a bad address that is computed from the patched value. An earlier start
// of a loop only puts off the turn in which it overruns.
bool only_delays(Rerun& rerun, const engine::Fault& fault, const Patch& patch);

}  // namespace cuwhy::cause
