// Calls into Python from inside a CUDA call.
#pragma once

#include <dlfcn.h>

#include <chrono>
#include <future>
#include <optional>
#include <thread>

namespace cuwhy::python {

// For `work` that takes the GIL. This thread never waits for the GIL, since it may hold one of PyTorch's
// locks: another does, and is given up on after a while.
template <class Work>
auto with_gil(Work work) -> std::optional<decltype(work())> {
  constexpr std::chrono::seconds kPatience{10};
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto reply = task.get_future();
  const auto holds_gil = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Check"));
  if (holds_gil != nullptr && holds_gil() != 0) {
    task();
  } else {
    std::thread(std::move(task)).detach();
  }
  if (reply.wait_for(kPatience) != std::future_status::ready) return std::nullopt;
  return reply.get();
}

}  // namespace cuwhy::python
