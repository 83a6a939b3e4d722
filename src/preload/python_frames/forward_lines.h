// Which line of the forward pass the running step of the backward pass belongs to. Autograd numbers its
// nodes as it makes them, and an operator makes its node just before its first CUDA call.
#pragma once

#include "core/finding/finding.h"

namespace cuwhy::python {

struct Autograd {
  u64 (*next_number)() = nullptr;                // Of this thread's next node.
  void (*current_node)(void* result) = nullptr;  // Returns a smart pointer.
  u64 number_offset = 0;                         // In a node.
};

void follow_autograd(const Autograd& autograd);

// For each CUDA call that has a Python stack.
void note_forward_stack(const SharedStack& stack);

// On the thread that runs a step of the backward pass. Null elsewhere, and if it is unknown.
SharedStack forward_stack();

// For an error in the backward pass, on the thread that runs it.
void add_forward_line(Finding& finding);

}  // namespace cuwhy::python
