// Each is missing an order between two streams, or between a stream and the host.
#include <cublas_v2.h>

#include "cases.h"

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void fill(int* data, int value, int step = 1) { data[threadIdx.x * step] = value; }
__global__ void add_to(int* sums, const int* data) { sums[threadIdx.x] += data[threadIdx.x]; }
__global__ void count(int* total) { atomicAdd(total, 1); }

__global__ void publish(int* data, int* flag) {
  *data = 7;
  __threadfence();
  atomicExch(flag, 1);
}

__global__ void await(const volatile int* flag, const int* data, int* out) {
  while (*flag == 0) {
  }
  __threadfence();
  *out = *data;
}

cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

cudaEvent_t event_in(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, stream));
  return event;
}

struct Pair {
  int* data = zeros(2 * kCount);
  int* sums = zeros(kCount);
  cudaStream_t one = new_stream();
  cudaStream_t other = new_stream();
};

CASE(read_after_write) {
  Pair p;
  fill<<<1, kCount, 0, p.one>>>(p.data, 1);  // writer
  if (fixed) OK(cudaStreamWaitEvent(p.other, event_in(p.one)));
  add_to<<<1, kCount, 0, p.other>>>(p.sums, p.data);  // read_after_write
}

CASE(write_after_read) {
  Pair p;
  add_to<<<1, kCount, 0, p.one>>>(p.sums, p.data);
  if (fixed) OK(cudaStreamSynchronize(p.one));
  OK(cudaMemsetAsync(p.data, 0, kBytes, p.other));  // write_after_read
}

CASE(event_too_early) {
  Pair p;
  cudaEvent_t early = event_in(p.one);
  fill<<<1, kCount, 0, p.one>>>(p.data, 1);
  OK(cudaEventSynchronize(fixed ? event_in(p.one) : early));
  add_to<<<1, kCount, 0, p.other>>>(p.sums, p.data);  // event_too_early
}

CASE(timed_too_early) {
  Pair p;
  cudaEvent_t start = event_in(p.one);
  fill<<<1, kCount, 0, p.one>>>(p.data, 1);
  cudaEvent_t end = event_in(p.one);
  float time = 0;
  while (cudaEventElapsedTime(&time, start, fixed ? end : start) == cudaErrorNotReady) {
  }
  add_to<<<1, kCount, 0, p.other>>>(p.sums, p.data);  // timed_too_early
}

CASE(default_stream_does_not_wait) {
  Pair p;
  fill<<<1, kCount, 0, fixed ? new_stream(cudaStreamDefault) : p.one>>>(p.data, 1);
  int first = 0;
  OK(cudaMemcpy(&first, p.data, sizeof first, cudaMemcpyDeviceToHost));  // default_stream_does_not_wait
}

CASE(interleaved_parts) {
  Pair p;
  fill<<<1, kCount, 0, p.one>>>(p.data, 1, 2);
  fill<<<1, kCount / 2, 0, p.other>>>(p.data + (fixed ? 1 : 2), 2, 2);  // interleaved_parts
}

CASE(columns_of_a_copy) {
  Pair p;
  OK(cudaMemset2DAsync(p.data, 64, 1, 32, 8, p.one));
  OK(cudaMemset2DAsync(p.data + (fixed ? 8 : 7), 64, 2, 32, 8, p.other));  // columns_of_a_copy
}

CASE(cleared_while_counting) {
  Pair p;
  OK(cudaMemsetAsync(p.data, 0, sizeof(int), p.one));
  if (fixed) OK(cudaStreamWaitEvent(p.other, event_in(p.one)));
  count<<<2, kCount, 0, p.other>>>(p.data);  // cleared_while_counting
  if (fixed) count<<<2, kCount, 0, p.one>>>(p.data);
}

CASE(product_in_another_stream) {
  Pair p;
  cublasHandle_t handle = nullptr;
  OK(cublasCreate(&handle));
  OK(cublasSetStream(handle, fixed ? p.one : p.other));
  fill<<<1, kCount, 0, p.one>>>(p.data, 1);
  const float factor = 2;
  OK(cublasSscal(handle, kCount, &factor, reinterpret_cast<float*>(p.data), 1));  // product_in_another_stream
}

CASE(graph_in_another_stream) {
  Pair p;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(p.one, cudaStreamCaptureModeGlobal));
  add_to<<<1, kCount, 0, p.one>>>(p.sums, p.data);  // graph_in_another_stream
  OK(cudaStreamEndCapture(p.one, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  fill<<<1, kCount, 0, p.one>>>(p.data, 1);
  OK(cudaGraphLaunch(executable, fixed ? p.one : p.other));
}

CASE(freed_too_early) {
  Pair p;
  int* block = nullptr;
  OK(cudaMallocAsync(&block, kBytes, p.one));
  OK(cudaStreamWaitEvent(p.other, event_in(p.one)));
  fill<<<1, kCount, 0, p.other>>>(block, 1);
  OK(cudaFreeAsync(block, fixed ? p.other : p.one));  // freed_too_early
}

CASE(used_before_allocated) {
  Pair p;
  int* block = nullptr;
  OK(cudaMallocAsync(&block, kBytes, p.one));
  if (fixed) OK(cudaStreamWaitEvent(p.other, event_in(p.one)));
  fill<<<1, kCount, 0, p.other>>>(block, 1);  // used_before_allocated
}

CASE(freed_too_early_in_a_graph) {
  Pair p;
  int* block = nullptr;
  OK(cudaStreamBeginCapture(p.one, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&block, kBytes, p.one));
  OK(cudaStreamWaitEvent(p.other, event_in(p.one)));
  fill<<<1, kCount, 0, p.other>>>(block, 1);
  OK(cudaFreeAsync(block, fixed ? p.other : p.one));  // freed_too_early_in_a_graph
  OK(cudaStreamWaitEvent(p.one, event_in(p.other)));
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  OK(cudaStreamEndCapture(p.one, &graph));
  OK(cudaGraphInstantiate(&instance, graph));
  OK(cudaGraphLaunch(instance, p.one));
}

CASE(pinned_rewritten) {
  Pair p;
  int* staged = nullptr;
  OK(cudaMallocHost(&staged, kBytes));
  for (int step = 0; step < 2; ++step) {
    std::memset(staged, step, kBytes);
    OK(cudaMemcpyAsync(p.data, staged, kBytes, cudaMemcpyHostToDevice, p.one));  // pinned_rewritten
    if (fixed) OK(cudaEventSynchronize(event_in(p.one)));
  }
}

CASE(order_through_a_third_stream) {
  Pair p;
  cudaStream_t between = new_stream();
  fill<<<1, kCount, 0, p.one>>>(p.data, 1);
  OK(cudaStreamWaitEvent(between, event_in(p.one)));
  OK(cudaStreamWaitEvent(p.other, event_in(between)));
  fill<<<1, kCount, 0, p.one>>>(p.data + kCount, 2);
  add_to<<<1, kCount, 0, p.other>>>(p.sums, p.data);
}

CASE(order_through_one_graph) {
  Pair p;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(p.one, cudaStreamCaptureModeGlobal));
  add_to<<<1, kCount, 0, p.one>>>(p.sums, p.data);
  OK(cudaStreamEndCapture(p.one, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  for (cudaStream_t stream : {p.one, p.other, p.one}) OK(cudaGraphLaunch(executable, stream));
}

CASE(two_instances_of_one_graph) {
  Pair p;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t first = nullptr;
  cudaGraphExec_t second = nullptr;
  OK(cudaStreamBeginCapture(p.one, cudaStreamCaptureModeGlobal));
  add_to<<<1, kCount, 0, p.one>>>(p.sums, p.data);  // two_instances_of_one_graph
  OK(cudaStreamEndCapture(p.one, &graph));
  OK(cudaGraphInstantiate(&first, graph));
  OK(cudaGraphInstantiate(&second, graph));
  OK(cudaGraphLaunch(first, p.one));
  OK(cudaGraphLaunch(second, fixed ? p.one : p.other));
}

CASE(memset_waits_only_for_host_memory) {
  Pair p;
  int* data = p.data;
  if (fixed) OK(cudaMallocHost(&data, kBytes));
  OK(cudaMemset(data, 0, kBytes));
  add_to<<<1, kCount, 0, p.other>>>(p.sums, data);  // memset_waits_only_for_host_memory
}

CASE(order_through_a_copy_within_the_host) {
  Pair p;
  int* pinned = nullptr;
  OK(cudaMallocHost(&pinned, 2 * kBytes));
  std::memset(pinned, 0, kBytes);
  OK(cudaMemcpyAsync(pinned + kCount, pinned, kBytes, cudaMemcpyHostToHost, p.one));
  std::memset(pinned, 1, kBytes);
  add_to<<<1, kCount, 0, p.other>>>(p.sums, pinned + kCount);
}

CASE(order_through_a_flag) {
  Pair p;
  await<<<1, 1, 0, p.other>>>(p.data + 1, p.data, p.sums);
  cudaEvent_t done = event_in(p.other);
  publish<<<1, 1, 0, p.one>>>(p.data, p.data + 1);
  OK(cudaStreamWaitEvent(nullptr, done));
  REQUIRE(download(p.sums, 1)[0] == 7);
}

CASE(pinned_filled_in_stream_order) {
  Pair p;
  int* staged = nullptr;
  OK(cudaMallocHost(&staged, kBytes));
  *staged = 0;
  for (int step = 0; step < 3; ++step) {
    OK(cudaLaunchHostFunc(
        p.one, [](void* value) { ++*static_cast<int*>(value); }, staged));
    OK(cudaMemcpyAsync(p.data, staged, sizeof(int), cudaMemcpyHostToDevice, p.one));
    count<<<1, 1, 0, p.one>>>(p.data);
    OK(cudaMemcpyAsync(staged, p.data, sizeof(int), cudaMemcpyDeviceToHost, p.one));
  }
  OK(cudaStreamSynchronize(p.one));
  REQUIRE(*staged == 6);
}
