// Where in the program a CUDA call was made. Needs no lock.
#pragma once

#include "core/finding/finding.h"

namespace cuwhy::device {

struct CallSite {
  const char* call = "";
  SharedStack stack;
  bool in_graph = false;
};

// The Python stack if there is one, else the native one without our own frames. Equal stacks are shared.
// While queued work executes, this is the stack that submitted it.
SharedStack current_stack();

}  // namespace cuwhy::device
