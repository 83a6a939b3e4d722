// One execution of a kernel.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "virtual_gpu/engine/compilation.h"
#include "virtual_gpu/engine/fault.h"
#include "virtual_gpu/engine/memory_observer.h"
#include "virtual_gpu/engine/module.h"
#include "virtual_gpu/engine/vector_unit.h"

namespace cuwhy::engine {

class Block;
class DeviceRuntime;
class Heap;

using Dim3 = std::array<u32, 3>;

constexpr u64 volume(const Dim3& size) { return u64{size[0]} * size[1] * size[2]; }

// From a linear index, x fastest.
constexpr Dim3 coordinates(u64 index, const Dim3& size) {
  return {static_cast<u32>(index % size[0]), static_cast<u32>(index / size[0] % size[1]),
          static_cast<u32>(index / size[0] / size[1])};
}

// The caller has checked the geometry against the device's limits.
struct LaunchConfig {
  const Kernel* kernel = nullptr;
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  Dim3 cluster{};  // In blocks, and a divisor of the grid. Zeros for a launch without clusters.
  u32 dynamic_shared_bytes = 0;
  std::vector<u8> parameters;  // Laid out as `Kernel::parameters` says.
  memory::AddressSpace* memory = nullptr;
  Heap* heap = nullptr;  // For device-side `malloc`. Without one, the launch has its own.
  DeviceRuntime* device_runtime = nullptr;
  int device = 0;
  u64 peers = 0;  // A bit for each other device whose memory this one may use.
  u32 multiprocessors = 1;
  u32 resident_blocks = 1024;     // How many blocks may wait for one another at a time.
  u64 step_limit = u64{1} << 32;  // Instructions in the loops of one block.
  u64 stack_bytes = ~u64{0};      // For each thread.
  bool cooperative = false;
  bool starts_early = false;  // A programmatic dependent launch: the kernel before it may still run.
  u64 grid_workspace = 0;     // Set by the launch itself: where `grid.sync()` keeps its counter.
  VectorUnit vectors = best_vector_unit();
  Compilation compilation = default_compilation();
  // What printf writes, and what a failed assertion does. One call at a time.
  std::function<void(std::string_view)> print;
  std::function<void(std::string_view)> print_error;
  MemoryObserver* observer = nullptr;
  // Is also told of the bytes that a warp touches before it comes after a `griddepcontrol.wait`.
  MemoryObserver* early_observer = nullptr;
  std::function<void()> stack_in_doubt;       // A recursion may or may not fit, as ptxas lays out its frames.
  std::function<void(Block&)> block_started;  // Where the init and race checks join a block.

  bool is_checked() const { return static_cast<bool>(block_started); }
  Dim3 cluster_size() const { return cluster[0] == 0 ? Dim3{1, 1, 1} : cluster; }
};

enum class LaunchState : u8 {
  Finished,
  Faulted,  // See `fault`.
  // Every resident block spins, and only a change to memory from outside can release one. `run` may be
  // called again. If no such change can come, `fault` is the proved hang.
  Stuck,
  // As Stuck, but the blocks read memory that the host can write at any moment.
  WaitingForHost,
};

class Launch {
 public:
  explicit Launch(LaunchConfig config);
  ~Launch();

  // Runs on the calling thread and the workers. Unless `host_may_store`, it is never WaitingForHost.
  LaunchState run(bool host_may_store = true);

  // Whether the last `run` may have changed global memory.
  bool changed_memory() const;
  // If not, any NaN that it wrote came from memory or from its parameters.
  bool may_have_made_nan() const;
  // How often compiled code ran, without counting blocks that had to wait for others.
  u64 traces_taken() const;
  const LaunchConfig& config() const;
  // The fault of the lowest block that had one, so the same on every run.
  const std::optional<Fault>& fault() const;
  // Reads just past an allocation whose values were never used, one for each instruction.
  const std::vector<Fault>& dead_reads() const;

 private:
  class Scheduler;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace cuwhy::engine
