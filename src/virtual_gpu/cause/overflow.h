#pragma once

#include "virtual_gpu/cause/dataflow_graph.h"

namespace cuwhy::cause {

struct Overflow {
  u32 op = 0;
  std::string arithmetic;  // "22370 * 96000", or "a conversion".
  i128 actual = 0;
  i64 exact = 0;
  u64 exact_address = 0;  // What the address register would hold had nothing overflowed.
};

// The first operation on the way to the faulting address whose result did not fit, if wide arithmetic
// gives another address.
std::optional<Overflow> find_overflow(const DataflowGraph& graph, const engine::LaunchConfig& config);

// One in a comparison that led the thread to the fault, and that comes out the other way in wide arithmetic.
std::optional<Overflow> find_wrapped_bound(const DataflowGraph& graph, const engine::LaunchConfig& config);

}  // namespace cuwhy::cause
