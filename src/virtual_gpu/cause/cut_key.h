// A 64-bit key that was cut to 32 bits, and so was looked for in vain. It reaches the address only through
// the branches of the look-up, where wide arithmetic does not see it.
#pragma once

#include "virtual_gpu/cause/dataflow_graph.h"

namespace cuwhy::cause {

struct CutKey {
  u64 address = 0;  // Of the value that the key was made from.
  i64 whole = 0;    // That value.
  i64 cut = 0;
  i64 sought = 0;  // What the thread compared the table's entries with.
  i64 held = 0;    // The entry that it would have found.
};

std::optional<CutKey> find_cut_key(const DataflowGraph& graph, const memory::AddressSpace& memory);

}  // namespace cuwhy::cause
