// What the Python layer tells us, so that context.h can answer.
#pragma once

#include <string>

#include "preload/python_frames/interpreter.h"

namespace cuwhy::python {

// Call both with the GIL held. Frames in files under `own_folder` are left out of stacks.
bool attach(const Layout& layout, std::string own_folder);
void detach();

// All the names that PyTorch's dispatcher has, one a line.
void name_operators(const std::string& names);

// The calling thread starts, or stops, waiting for autograd's threads. Calls may nest.
void enter_backward();
void leave_backward();
bool is_in_backward();

}  // namespace cuwhy::python
