// Which line of the forward pass the running step of the backward pass belongs to.
#pragma once

#include "core/finding/finding.h"
#include "preload/python_frames/autograd_nodes.h"

namespace cuwhy::python {

void follow_autograd(const Autograd& autograd);

// For each CUDA call that has a Python stack.
void note_forward_stack(const SharedStack& stack);

// On the thread that runs a step of the backward pass. Null elsewhere, and if it is unknown.
SharedStack forward_stack();

// For an error in the backward pass, on the thread that runs it.
void add_forward_line(Finding& finding);

}  // namespace cuwhy::python
