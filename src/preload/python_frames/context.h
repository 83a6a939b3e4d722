// Where the calling thread is in its Python program. Nothing here takes the GIL or links to libpython.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/finding/finding.h"

namespace cuwhy::python {

// The thread's Python frames, interned, for about a microsecond. On autograd's threads they go on with
// those of the thread that waits in backward(). Null if there are none: take the native stack then.
SharedStack current_stack();

// A number that stands for that stack and for the pass that it is in, at a fraction of the cost: it takes no
// lock. 0 if there are no frames. It holds for as long as the process lives, once the stack has been read.
u64 stack_digest();

struct Operator {
  std::string name;   // "aten::index_select"; empty outside a PyTorch operator.
  std::string phase;  // "forward" or "backward"; empty if neither is known.
};

// Unwinds the native stack, which takes a millisecond or more: call it for a finding, on the thread that
// made the faulty call, and not for every launch.
Operator current_operator();
// Among these, innermost first, the place of the operator that the program, or autograd, called.
std::optional<size_t> outermost_operator(std::span<void* const> return_addresses);

}  // namespace cuwhy::python
