// The driver's own functions, as cuda.h publishes them. Calling them leaves the runtime's last error alone.
#pragma once

#include <atomic>

#include "preload/recorder/forwarding.h"

namespace cuwhy::recorder {

using Handle = u64;

inline constexpr Handle kLegacyStream = 1;
inline constexpr Handle kPerThreadStream = 2;

// What stream 0 means depends on the entry point that was given it.
constexpr Handle explicit_stream(Handle stream, bool per_thread) {
  return stream != 0 ? stream : (per_thread ? kPerThreadStream : kLegacyStream);
}

class DriverFunction {
 public:
  constexpr explicit DriverFunction(const char* name) : name_(name) {}

  const char* name() const { return name_; }
  // Null if there is no driver, or it is too old to have this.
  void* target() noexcept;

  template <class... Args>
  int operator()(Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(target());
    return function != nullptr ? function(args...) : kNotInitialized;
  }

 private:
  const char* name_;
  std::atomic<void*> function_ = nullptr;
  std::atomic<bool> looked_up_ = false;
};

// 0 if the thread has none yet.
Handle current_context();
// -1 likewise.
int current_device();

// While another thread captures a graph, a call such as registering memory would spoil its capture.
class OutsideCaptures {
 public:
  OutsideCaptures();
  OutsideCaptures(const OutsideCaptures&) = delete;
  ~OutsideCaptures();

 private:
  int mode_ = 2;  // CU_STREAM_CAPTURE_MODE_RELAXED
  bool exchanged_;
};

}  // namespace cuwhy::recorder
