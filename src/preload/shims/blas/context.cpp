#include "preload/shims/blas/context.h"

#include "preload/shims/blas/status.h"
#include "preload/shims/cuda/hints.h"
#include "virtual_gpu/device/copy.h"
#include "virtual_gpu/device/stream.h"

namespace cuwhy::shims {
namespace {

using namespace device;

auto& contexts = *new HandleTable<BlasContext>("a cuBLAS handle");

Status create(Handle* handle) {
  return contexts.add(std::make_shared<BlasContext>(BlasContext{.device = this_thread().device}), handle);
}
Status destroy(Handle handle) { return contexts.remove(handle); }
BLAS_IS(cublasCreate_v2, create);
BLAS_IS(cublasLtCreate, create);
CUWHY_EXPORT(Api::Blas, Cleanup, cublasDestroy_v2, 0, destroy);
CUWHY_EXPORT(Api::Blas, Cleanup, cublasLtDestroy, 0, destroy);

template <class T, T BlasContext::*field>
Status set(Handle handle, T value) {
  const auto context = contexts.find(handle);
  return context ? give(&(*context.*field), value) : Status::InvalidResourceHandle;
}

template <class T, T BlasContext::*field>
Status get(Handle handle, T* out) {
  const auto context = contexts.find(handle);
  return context ? give(out, *context.*field) : Status::InvalidResourceHandle;
}

#define BLAS_SETTING(name, type, field)                     \
  BLAS_IS(cublasSet##name, set<type, &BlasContext::field>); \
  BLAS_IS(cublasGet##name, get<type, &BlasContext::field>)

BLAS_SETTING(Stream_v2, Handle, stream);
BLAS_SETTING(PointerMode_v2, int, pointer_mode);
BLAS_SETTING(MathMode, int, math_mode);
BLAS_SETTING(AtomicsMode, int, atomics_mode);
BLAS_SETTING(SmCountTarget, int, multiprocessor_target);
BLAS_IS(cublasSetWorkspace_v2, take_hint);
BLAS_IS(cublasSetEmulationStrategy, take_hint);

template <int major, int minor>
struct Version {
  static u64 number() { return major * 10000 + minor * 100; }
  static u64 runtime_number() { return major * 1000 + minor * 10; }
  static Status of_handle(Handle /*handle*/, int* out) { return give(out, number()); }
  static Status part(unsigned which, int* out) {
    constexpr std::array kParts = {major, minor, 0};
    return which < kParts.size() ? give(out, kParts.at(which)) : Status::InvalidValue;
  }
};

#define BLAS_VERSION(major, minor)                                                                  \
  CUWHY_EXPORT(Api::Blas, Nothing, cublasGetVersion_v2, major, (Version<major, minor>::of_handle)); \
  CUWHY_EXPORT(Api::Blas, Nothing, cublasGetProperty, major, (Version<major, minor>::part));        \
  CUWHY_EXPORT(Api::Blas, Nothing, cublasLtGetProperty, major, (Version<major, minor>::part));      \
  CUWHY_EXPORT_PLAIN_SINCE(Api::Blas, cublasLtGetVersion, major, (Version<major, minor>::number));  \
  CUWHY_EXPORT_PLAIN_SINCE(Api::Blas, cublasGetCudartVersion, major,                                \
                           (Version<major, minor>::runtime_number));                                \
  CUWHY_EXPORT_PLAIN_SINCE(Api::Blas, cublasLtGetCudartVersion, major,                              \
                           (Version<major, minor>::runtime_number))

BLAS_VERSION(11, 8);
BLAS_VERSION(12, 9);
BLAS_VERSION(13, 2);

const char* status_name(int status) {
  switch (status) {
    case 0:
      return "CUBLAS_STATUS_SUCCESS";
    case kBlasNotInitialized:
      return "CUBLAS_STATUS_NOT_INITIALIZED";
    case kBlasAllocationFailed:
      return "CUBLAS_STATUS_ALLOC_FAILED";
    case kBlasInvalidValue:
      return "CUBLAS_STATUS_INVALID_VALUE";
    case kBlasExecutionFailed:
      return "CUBLAS_STATUS_EXECUTION_FAILED";
    case kBlasNotSupported:
      return "CUBLAS_STATUS_NOT_SUPPORTED";
    default:
      return "<unknown>";
  }
}
CUWHY_EXPORT_PLAIN(Api::Blas, cublasGetStatusName, status_name);
CUWHY_EXPORT_PLAIN(Api::Blas, cublasGetStatusString, status_name);
CUWHY_EXPORT_PLAIN(Api::Blas, cublasLtGetStatusName, status_name);
CUWHY_EXPORT_PLAIN(Api::Blas, cublasLtGetStatusString, status_name);

// cuBLAS's own copies between host and device. Without a stream they wait.
template <class... Stream>
Status copy_matrix(int rows, int columns, int element, u64 from, int from_step, u64 to, int to_step,
                   Stream... stream) {
  if (rows < 0 || columns < 0 || element <= 0 || from_step <= 0 || to_step <= 0) {
    return refuse_argument("was given a negative size, or a step that is not positive");
  }
  const auto bytes = [element](int count) { return static_cast<u64>(count) * element; };
  return copy({to, bytes(to_step)}, {from, bytes(from_step)}, {bytes(rows), static_cast<u64>(columns)},
              (kDefaultStream + ... + stream),
              sizeof...(stream) == 0 ? Completion::BeforeReturn : Completion::InStream);
}

template <class... Stream>
Status copy_vector(int length, int element, u64 from, int from_step, u64 to, int to_step, Stream... stream) {
  return copy_matrix(1, length, element, from, from_step, to, to_step, stream...);
}

#define BLAS_COPIES(name, function)                 \
  constexpr auto k##name = function<>;              \
  constexpr auto k##name##Async = function<Handle>; \
  BLAS_IS(cublasSet##name, k##name);                \
  BLAS_IS(cublasGet##name, k##name);                \
  BLAS_IS(cublasSet##name##Async, k##name##Async);  \
  BLAS_IS(cublasGet##name##Async, k##name##Async)

BLAS_COPIES(Matrix, copy_matrix);
BLAS_COPIES(Vector, copy_vector);

}  // namespace

Status find_context(BlasContext* out, Handle handle) {
  const auto context = contexts.find(handle);
  return context ? give(out, *context) : Status::InvalidResourceHandle;
}

Type scale_type(int compute_type, Type result) {
  enum { k16F = 64, k16FPedantic, k64F = 70, k64FPedantic, k32I, k32IPedantic, k64FEmulated = 79 };
  // Before CUDA 11 a compute type was a data type.
  if (compute_type < k16F) return static_cast<Type>(compute_type);
  const bool complex = result == Type::ComplexFloat || result == Type::ComplexDouble;
  if (compute_type == k16F || compute_type == k16FPedantic) return Type::Half;
  if (compute_type == k32I || compute_type == k32IPedantic) return Type::Int32;
  if (compute_type == k64F || compute_type == k64FPedantic || compute_type == k64FEmulated) {
    return complex ? Type::ComplexDouble : Type::Double;
  }
  return complex ? Type::ComplexFloat : Type::Float;
}

}  // namespace cuwhy::shims
