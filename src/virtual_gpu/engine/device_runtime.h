// What a kernel asks of the device runtime (dynamic parallelism). Nothing of it runs before the kernel has
// ended, which CUDA allows.
#pragma once

#include <map>
#include <mutex>
#include <variant>

#include "virtual_gpu/engine/launch.h"

namespace cuwhy::engine {

class DeviceRuntime {
 public:
  struct Launcher {
    const Kernel* kernel = nullptr;
    u32 position = 0;  // In its program's source.
    Dim3 block{};
    Dim3 thread{};
  };
  struct Child {
    const Kernel* kernel = nullptr;
    Dim3 grid{};
    Dim3 block{};
    u32 dynamic_shared_bytes = 0;
    std::vector<u8> parameters;
    std::optional<u32> private_argument;  // One that points into the parent's shared or local memory.
    u32 error = 0;
    bool error_was_read = false;
    Launcher launcher{};
  };
  struct Copy {
    u64 to = 0;
    u64 from = 0;
    u64 size = 0;
  };
  struct Fill {
    u64 to = 0;
    u64 value = 0;
    u64 size = 0;
  };
  struct Request {
    std::variant<Child, Copy, Fill> work;
    bool is_tail = false;  // It comes after all others.
  };

  // The cudaError_t with which a GPU would refuse it.
  using Judge = std::function<u32(const Child&)>;

  DeviceRuntime(Module& its_module, Judge its_judge) : module(its_module), error_for(std::move(its_judge)) {}

  Module& module;
  const Judge error_for;
  std::mutex mutex;                  // For the rest, while the kernel runs.
  std::vector<Request> requests;     // In the order of the calls.
  std::map<u64, Child> by_buffer;    // Those whose parameters are being written.
  std::map<u64, size_t> refused_by;  // For a thread of the grid, its last refused request.
};

}  // namespace cuwhy::engine
