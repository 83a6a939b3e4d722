// Autograd numbers its nodes as it makes them, and an operator makes its node just before its first CUDA
// call. So a node's number joins a step of the backward pass to the call of the forward pass that made it.
#pragma once

#include <optional>

#include "core/support/integers.h"

namespace cuwhy::python {

// A table of this many, by number, holds the nodes of a step.
inline constexpr size_t kRememberedNodes = 1 << 16;

struct Autograd {
  u64 (*next_number)() = nullptr;                // Of this thread's next node.
  void (*current_node)(void* result) = nullptr;  // Returns a smart pointer.
  u64 number_offset = 0;                         // In a node.
};

void follow_nodes(const Autograd& autograd);

// The latest that this thread has made since it last asked. Each thread counts for itself.
std::optional<u64> take_new_node();
// On the thread that runs a step of the backward pass.
std::optional<u64> running_node();

}  // namespace cuwhy::python
