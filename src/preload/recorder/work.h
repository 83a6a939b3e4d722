// What one call gives the GPU to do.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "core/ring/ring.h"
#include "preload/recorder/kernels.h"

namespace cuwhy::recorder {

using Dim3 = std::array<u32, 3>;

struct Work {
  Kind kind = Kind::Kernel;
  Kernel kernel;      // For other work, only a name and an identity.
  Handle stream = 0;  // Explicit.
  Dim3 grid{};
  Dim3 block{};
  u64 dynamic_shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;  // The driver's other way to pass them.
  bool cooperative = false;
  std::array<std::span<const u64>, 2> library_words{};  // From the registers and the stack.
};

Work named_work(Kind kind, const char* function, Handle stream);

// Without its sequence, step and lane.
Launch launch_of(const Work& work, Text site);

// The packed arguments in `extra`; empty if there are none.
std::string_view argument_buffer(const Work& work);

// Eight bytes of the arguments, which may be a pointer.
struct ArgumentWord {
  u64 value;
  u32 number;  // The same in each launch of the kernel.
  // A structure's unused parts hold whatever lay on the stack, such as old pointers. This is false for a
  // whole parameter, a short one's parts, and a long one's ends.
  bool may_be_stale;
};

// Visits none if the driver cannot tell a kernel's parameters, which it can from CUDA 12.4.
void visit_arguments(const Work& work, bool with_stale, const std::function<void(ArgumentWord)>& visit);

}  // namespace cuwhy::recorder
