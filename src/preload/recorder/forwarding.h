// The function that a caller would have reached without us. A process may hold several runtimes, of different
// versions or under other names, and a kernel exists only in the one that its binary registered it with.
#pragma once

#include <array>
#include <atomic>

#include "core/support/integers.h"

#define CUWHY_INTERPOSED extern "C" [[gnu::visibility("default")]]
// Keeps the code that each launch runs on as few cache lines and pages as may be.
#define CUWHY_EACH_LAUNCH [[gnu::hot, gnu::flatten, gnu::noinline]]
#define CUWHY_CALLER reinterpret_cast<u64>(__builtin_return_address(0))

namespace cuwhy::recorder {

// What a call returns if no library has its function. CUDA's libraries all read it as a failure to start.
inline constexpr int kNotInitialized = 3;

class Forward {
 public:
  constexpr explicit Forward(const char* name) : name_(name) {}

  const char* name() const { return name_; }

  // `caller` is any address in the calling binary. Null if no loaded library has the function.
  void* target(u64 caller) noexcept {
    void* function = sole_target(caller);
    return function != nullptr ? function : find_target(caller);
  }
  // Null unless `caller` has called lately, and all binaries reach the same function.
  void* sole_target(u64 caller) const noexcept;
  // Chooses now, as the loader does for a binary that it is loading.
  void bind(u64 caller) noexcept;

  template <class... Args>
  int call(u64 caller, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(target(caller));
    return function != nullptr ? function(args...) : kNotInitialized;
  }

 private:
  struct Binding;

  const Binding* binding_of(u64 caller) const;
  [[gnu::noinline]] void* find_target(u64 caller) noexcept;
  void* look_up(u64 caller, bool anywhere) noexcept;

  std::atomic<void*> sole_function_ = nullptr;
  std::atomic<bool> has_several_ = false;
  std::array<std::atomic<u64>, 2> latest_callers_{};  // Their pages.
  const char* name_;
  std::atomic<const Binding*> bindings_ = nullptr;
};

// For a binary that is starting, and may lie where an unloaded one did. Returns whether it is new.
bool note_loaded(u64 caller) noexcept;

}  // namespace cuwhy::recorder
