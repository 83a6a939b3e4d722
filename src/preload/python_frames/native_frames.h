// What PyTorch's exported C++ symbols on the calling thread's stack tell.
#pragma once

namespace cuwhy::python {

// Unwinds the stack once for each thread.
bool is_autograd_thread();

}  // namespace cuwhy::python
