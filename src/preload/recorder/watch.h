// Records the work that a call gives the GPU, and the error that ends a context. Nothing here throws, or
// changes what the call returns.
#pragma once

#include <array>
#include <optional>

#include "preload/recorder/kernels.h"
#include "preload/recorder/markers.h"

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
};

Work named_work(Kind kind, const char* function, Handle stream);

class Watch {
 public:
  explicit Watch(const Work& work) noexcept;
  Watch(const Watch&) = delete;
  ~Watch();

  // Takes the call's result, and returns it.
  int end(int result) noexcept;

 private:
  void begin(Handle context, bool late);

  const Work& work_;
  Recording* recording_ = nullptr;  // Null if the work is not recorded.
  std::optional<LaneUse> lane_;
  u64 sequence_ = 0;
};

template <class Call>
int watch(const Work& work, Call call) {
  Watch watched(work);
  return watched.end(call());
}

void note_fault(const char* function, int error) noexcept;

// For the result of a runtime or driver call that may be the first to tell of a fault.
inline int noticed(const char* function, int result) {
  if (result != 0 && sticky_error(result) != nullptr) note_fault(function, result);
  return result;
}

// Asks, without waiting, for a fault that the program has not asked about.
void look_for_fault() noexcept;
// The same, as the process ends in an orderly way.
void note_exit() noexcept;

// What the thread's launches are for, until it says otherwise; see `Launch::call`.
void set_call(Text call, u32 elements);

}  // namespace cuwhy::recorder
