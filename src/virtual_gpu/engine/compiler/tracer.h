// Follows a block ahead of the interpreter, without running it, for as long as the way is plain.
#pragma once

#include <optional>

#include "virtual_gpu/engine/compiler/register_facts.h"
#include "virtual_gpu/engine/compiler/trace.h"

namespace cuwhy::engine {

struct Tracing {
  std::optional<Trace> trace;  // None if it would not pay.
  Place reached;
};

// No thread of the block may be waiting, and the same holds where the trace ends.
Tracing trace_from(Place start, Block& block, const RegisterFacts& facts);

}  // namespace cuwhy::engine
