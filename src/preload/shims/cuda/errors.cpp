#include <dlfcn.h>

#include <utility>

#include "preload/shims/entry.h"
#include "virtual_gpu/device/native_stack.h"

namespace cuwhy::shims {
namespace {

struct ErrorRow {
  int number;
  const char* name;
  int driver_number;
  const char* driver_name;
  const char* text;
};

constexpr auto kErrors = std::to_array<ErrorRow>({
#define CUWHY_ROW(name, number, driver_name, driver_number, text) \
  {number, "cudaError" #name, driver_number, "CUDA_ERROR_" #driver_name, text},
    {0, "cudaSuccess", 0, "CUDA_SUCCESS", "no error"}, CUWHY_STATUSES(CUWHY_ROW)
#undef CUWHY_ROW
});

template <int ErrorRow::*key, const char* ErrorRow::*field>
const char* look_up(int number) {
  for (const ErrorRow& row : kErrors) {
    if (row.*key == number) return row.*field;
  }
  return nullptr;
}

template <const char* ErrorRow::*field>
const char* runtime_text(int number) {
  const char* text = look_up<&ErrorRow::number, field>(number);
  return text != nullptr ? text : "unrecognized error code";
}

template <const char* ErrorRow::*field>
Status driver_text(int number, const char** out) {
  if (out == nullptr) return Status::InvalidValue;
  *out = look_up<&ErrorRow::driver_number, field>(number);
  return *out != nullptr ? Status::Success : Status::InvalidValue;
}

CUWHY_EXPORT_PLAIN(Api::Runtime, cudaGetErrorName, runtime_text<&ErrorRow::name>);
CUWHY_EXPORT_PLAIN(Api::Runtime, cudaGetErrorString, runtime_text<&ErrorRow::text>);
DRIVER_IS(Nothing, cuGetErrorName, driver_text<&ErrorRow::driver_name>);
DRIVER_IS(Nothing, cuGetErrorString, driver_text<&ErrorRow::text>);

// PyTorch's stream-ordered allocator, which we choose for it, asks for the last error in every free and
// aborts if there is one. The allocator that the program would have on a GPU does not ask.
bool is_for_later_caller(Status status) {
  if (!failed(status) || status == Status::MemoryAllocation || status == Status::NotReady ||
      status == Status::PeerAccessAlreadyEnabled) {
    return false;
  }
  const std::vector<u64> callers = device::calling_addresses();
  Dl_info caller{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (callers.empty() || dladdr(reinterpret_cast<void*>(callers.front()), &caller) == 0) return false;
  // The library's exported functions ask only to clear an error that they have dealt with.
  return std::string_view(caller.dli_fname).ends_with("/libc10_cuda.so") && caller.dli_sname == nullptr;
}

template <bool clear>
int last_error() noexcept {
  device::ThreadState& thread = device::this_thread();
  Status status = thread.last_error;
  try {
    if (!failed(status) && device::has_started()) {
      const device::Call span("cudaGetLastError", Needs::Cleanup);
      if (span.may_proceed()) status = device::take_fault(thread.device);
      if (is_for_later_caller(status)) {
        // With the device, where a synchronisation finds it too.
        device::keep_fault(thread.device, status);
        return 0;
      }
    } else if (is_for_later_caller(status)) {
      return 0;
    }
    device::recall_refusal(status);
  } catch (const std::exception& failure) {
    status = internal_failure("cudaGetLastError", failure.what());
  }
  thread.last_error = clear ? Status::Success : status;
  return static_cast<int>(status);
}

CUWHY_EXPORT_PLAIN(Api::Runtime, cudaGetLastError, last_error<true>);
CUWHY_EXPORT_PLAIN(Api::Runtime, cudaPeekAtLastError, last_error<false>);

}  // namespace
}  // namespace cuwhy::shims
