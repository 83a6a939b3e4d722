#include "virtual_gpu/device/allocators.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <unordered_set>

#include "core/session/journal.h"
#include "preload/python_frames/annotate.h"
#include "virtual_gpu/device/like_hardware.h"
#include "virtual_gpu/device/native_stack.h"

namespace cuwhy::device {
namespace {

constexpr std::string_view kTorchAllocator = "/libc10_cuda.so";

struct PooledLibrary {
  std::string_view path;  // Part of it.
  const char* name;
  const char* help;
};

constexpr auto kPooledLibraries = std::to_array<PooledLibrary>({
    {kTorchAllocator, "PyTorch", "import torch before any extension that links it"},
    {"/cupy/cuda/memory.", "CuPy", "start Python without -S"},
    {"/librmm.", "RMM", "use its CudaMemoryResource, without a pool"},
    {"/rmm/", "RMM", "use its CudaMemoryResource, without a pool"},
    {"/libtensorflow", "TensorFlow", "set TF_GPU_ALLOCATOR=cuda_malloc_async"},
    {"/xla_cuda_plugin.", "XLA", "set XLA_PYTHON_CLIENT_ALLOCATOR=platform"},
    {"/libonnxruntime_providers_cuda.", "ONNX Runtime", ""},
    {"/libggml-cuda.", "ggml", ""},
    {"/libmxnet.", "MXNet", ""},
    {"/paddle/", "Paddle", ""},
});

std::atomic<bool> cupy_is_exact = false;

std::string binary_at(u64 address) { return frame_at(address).binary; }

void check_caller(const std::string& binary, bool is_stream_ordered) {
  const bool is_torch = binary.ends_with(kTorchAllocator);
  if (is_torch && !python::was_set_up()) {
    session::log(Unchecked{
        .name = "PyTorch's operators and tensors",
        .reason = "it ran without cuwhy's Python layer, which checks their arguments and exact bounds",
        .help =
            "use PyTorch from Python 3.7 or later, started without -S; libtorch alone cannot be checked"});
    return;
  }
  if (is_stream_ordered || (is_torch && std::getenv("PYTORCH_NO_CUDA_MEMORY_CACHING") != nullptr)) return;
  for (const PooledLibrary& library : kPooledLibraries) {
    if (binary.find(library.path) == std::string::npos ||
        (cupy_is_exact && library.name == std::string_view("CuPy")))
      continue;
    session::log(Unchecked{.name = fmt::format("the bounds of {}'s arrays", library.name),
                           .reason = "they share the blocks of its memory pool, where an overrun goes unseen",
                           .help = library.help});
  }
}

}  // namespace

void check_allocator(bool is_stream_ordered) {
  if (like_hardware() || (is_stream_ordered && python::was_set_up())) return;
  static auto& known_callers = *new std::unordered_set<u64>;
  // A pool may reach CUDA through bindings in another file.
  constexpr size_t kDepth = 4;
  for (const u64 caller : calling_addresses(kDepth)) {
    if (known_callers.insert(caller).second) check_caller(binary_at(caller), is_stream_ordered);
  }
}

bool is_from_torch_allocator() {
  const std::vector<u64> callers = calling_addresses(1);
  return !callers.empty() && binary_at(callers.front()).ends_with(kTorchAllocator);
}

void trust_cupy() { cupy_is_exact = true; }

}  // namespace cuwhy::device
