// NVIDIA's libraries launch their kernels where we cannot see it, so the markers go around their calls.

#include "preload/recorder/watch.h"

namespace cuwhy::recorder {
namespace {

// Whatever a function's signature, the x86-64 convention puts its arguments in six integer registers, eight
// vector registers and then on the stack. None of these has more than 32 words there.
struct OnStack {
  std::array<u64, 32> words;
};

struct Arguments {
  std::array<u64, 6> integers;
  std::array<double, 8> floats;
  const OnStack& rest;
};

using StreamOf = Handle (*)(u64 caller, const Arguments& arguments);

constinit Forward blas_stream("cublasGetStream_v2");
constinit Forward dnn_stream("cudnnGetStream");
constinit Forward sparse_stream("cusparseGetStream");
constinit Forward solver_stream("cusolverDnGetStream");
constinit Forward set_fft_stream("cufftSetStream");
constinit Forward destroy_fft_plan("cufftDestroy");

template <Forward& get_stream>
Handle stream_of_handle(u64 caller, const Arguments& arguments) {
  Handle stream = 0;
  if (arguments.integers[0] != 0) get_stream.call(caller, arguments.integers[0], &stream);
  return stream;
}

Handle sixteenth_argument(u64, const Arguments& arguments) { return arguments.rest.words[15 - 6]; }

// cuFFT cannot be asked. Its plans are small numbers.
std::array<std::atomic<Handle>, 1 << 13> fft_streams;

std::atomic<Handle>& stream_of_plan(u64 plan) {
  return fft_streams[static_cast<u32>(plan) % fft_streams.size()];
}

Handle fft_stream(u64, const Arguments& arguments) { return stream_of_plan(arguments.integers[0]); }

CUWHY_EACH_LAUNCH int call_library(Forward& real, StreamOf stream_of, u64 caller,
                                   const Arguments& arguments) {
  const auto& r = arguments.integers;
  const auto& x = arguments.floats;
  Work work = named_work(Kind::Library, real.name(), explicit_stream(stream_of(caller, arguments), false));
  work.library_words = {r, arguments.rest.words};
  return watch(work, [&] {
    return real.call(caller, r[0], r[1], r[2], r[3], r[4], r[5], x[0], x[1], x[2], x[3], x[4], x[5], x[6],
                     x[7], arguments.rest);
  });
}

}  // namespace

CUWHY_INTERPOSED int cufftSetStream(u32 plan, Handle stream) {
  stream_of_plan(plan) = stream;
  return set_fft_stream.call(CUWHY_CALLER, plan, stream);
}

// A later plan may get its number, by when its stream may be gone.
CUWHY_INTERPOSED int cufftDestroy(u32 plan) {
  stream_of_plan(plan) = 0;
  return destroy_fft_plan.call(CUWHY_CALLER, plan);
}

#define CUWHY_CALL(name, stream_of)                                                                    \
  CUWHY_INTERPOSED int name(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, double x0, double x1, double x2, \
                            double x3, double x4, double x5, double x6, double x7, OnStack rest) {     \
    static constinit Forward real(#name);                                                              \
    return call_library(real, stream_of, CUWHY_CALLER,                                                 \
                        {{a, b, c, d, e, f}, {x0, x1, x2, x3, x4, x5, x6, x7}, rest});                 \
  }
#define BLAS(name) CUWHY_CALL(cublas##name, stream_of_handle<blas_stream>)
#define DNN(name) CUWHY_CALL(cudnn##name, stream_of_handle<dnn_stream>)
#define SPARSE(name) CUWHY_CALL(cusparse##name, stream_of_handle<sparse_stream>)
#define SOLVER(name) CUWHY_CALL(cusolverDn##name, stream_of_handle<solver_stream>)
#define FFT(name) CUWHY_CALL(cufft##name, fft_stream)
#define EACH_TYPE(library, name) library(S##name) library(D##name) library(C##name) library(Z##name)

#include "preload/recorder/library_calls.inc"

}  // namespace cuwhy::recorder
