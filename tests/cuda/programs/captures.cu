// What a graph's capture forbids, in each of its modes.
#include <functional>
#include <thread>

#include "cases.h"

constexpr cudaError_t kUnsupported = cudaErrorStreamCaptureUnsupported;

__global__ void touch(int* data) { *data = 1; }

struct Scene {
  Scene() {
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    OK(cudaEventCreate(&earlier));
    OK(cudaEventRecord(earlier, side));
  }

  void begin(cudaStreamCaptureMode mode) {
    OK(cudaStreamBeginCapture(stream, mode));
    touch<<<1, 1, 0, stream>>>(data);
  }

  cudaError_t end() { return cudaStreamEndCapture(stream, &graph); }

  // A refusal also spoils the capture.
  void expect(cudaError_t expected, cudaStreamCaptureMode mode, const std::function<cudaError_t()>& call) {
    begin(mode);
    REQUIRE(call() == expected);
    REQUIRE(end() == (expected == cudaSuccess ? cudaSuccess : cudaErrorStreamCaptureInvalidated));
    cudaGetLastError();
  }

  int* data = zeros(1);
  cudaStream_t stream = nullptr;
  cudaStream_t side = nullptr;
  cudaEvent_t earlier = nullptr;
  cudaGraph_t graph = nullptr;
};

cudaError_t allocate() {
  void* memory = nullptr;
  return cudaMalloc(&memory, 4);
}

cudaError_t in_mode(cudaStreamCaptureMode mode, const std::function<cudaError_t()>& call) {
  OK(cudaThreadExchangeStreamCaptureMode(&mode));
  const cudaError_t result = call();
  OK(cudaThreadExchangeStreamCaptureMode(&mode));
  return result;
}

cudaError_t in_other_thread(const std::function<cudaError_t()>& call) {
  cudaError_t result = cudaSuccess;
  std::thread([&] { result = call(); }).join();
  return result;
}

CASE(unsafe_calls) {
  Scene s;
  void* pinned = nullptr;
  int* spare = zeros(1);
  const std::function<cudaError_t()> calls[] = {
      allocate,
      [&] { return cudaMallocHost(&pinned, 4); },
      [&] { return cudaFree(spare); },
      [&] { return cudaStreamSynchronize(s.side); },
      [&] { return cudaEventQuery(s.earlier); },
      [&] { return cudaEventSynchronize(s.earlier); },
  };
  for (const auto& call : calls) {
    s.expect(kUnsupported, cudaStreamCaptureModeGlobal, call);
    s.expect(kUnsupported, cudaStreamCaptureModeThreadLocal, call);
    s.expect(cudaSuccess, cudaStreamCaptureModeRelaxed, call);
  }
}

CASE(modes_of_threads) {
  Scene s;
  const auto relaxed = [] { return in_mode(cudaStreamCaptureModeRelaxed, allocate); };
  const auto local = [] { return in_mode(cudaStreamCaptureModeThreadLocal, allocate); };
  s.expect(cudaSuccess, cudaStreamCaptureModeGlobal, relaxed);
  s.expect(kUnsupported, cudaStreamCaptureModeGlobal, local);
  s.expect(kUnsupported, cudaStreamCaptureModeGlobal, [] { return in_other_thread(allocate); });
  s.expect(cudaSuccess, cudaStreamCaptureModeGlobal, [&] { return in_other_thread(local); });
  s.expect(cudaSuccess, cudaStreamCaptureModeThreadLocal, [] { return in_other_thread(allocate); });
}

CASE(ended_elsewhere) {
  Scene s;
  s.begin(cudaStreamCaptureModeRelaxed);
  OK(in_other_thread([&] { return s.end(); }));
  s.begin(cudaStreamCaptureModeGlobal);
  REQUIRE(in_other_thread([&] { return s.end(); }) == cudaErrorStreamCaptureWrongThread);
}

CASE(allocation_in_capture) {
  Scene s;
  void* memory = nullptr;
  s.begin(fixed ? cudaStreamCaptureModeRelaxed : cudaStreamCaptureModeGlobal);
  OK(cudaMalloc(&memory, 4));  // allocation_in_capture
  OK(s.end());
}

CASE(wait_for_outside) {
  Scene s;
  s.begin(cudaStreamCaptureModeRelaxed);
  OK(cudaStreamWaitEvent(s.stream, s.earlier, fixed ? cudaEventWaitExternal : 0));  // wait_for_outside
  OK(s.end());
}
