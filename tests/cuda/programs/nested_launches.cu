// Dynamic parallelism.
#include "cases.h"

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

__global__ void append_two(int* number, int digit) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, digit + 1);
  append<<<1, 1>>>(number, digit);
}

__global__ void in_order(int* numbers) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(numbers, 5);
  cudaMemsetAsync(numbers, 0, sizeof(int), stream);
  append_two<<<1, 1, 0, stream>>>(numbers, 1);
  append_two<<<1, 1, 0, stream>>>(numbers, 3);
  cudaMemcpyAsync(numbers + 1, numbers, sizeof(int), cudaMemcpyDeviceToDevice, stream);
  cudaStreamDestroy(stream);
}

CASE(order_of_children) {
  int* numbers = upload<int>({7, 7});
  in_order<<<1, 1>>>(numbers);
  REQUIRE(download(numbers, 2) == std::vector{12345, 1234});
}

__global__ void count_down(int* turns, int left) {
  ++*turns;
  if (left > 1) count_down<<<1, 1, 0, cudaStreamTailLaunch>>>(turns, left - 1);
}

CASE(long_chain) {
  int* turns = zeros(1);
  count_down<<<1, 1>>>(turns, 20000);
  REQUIRE(download(turns, 1)[0] == 20000);
}

__global__ void mark(int* row) {
  row[threadIdx.x] = 1;  // child_overruns
}

__global__ void mark_rows(int* rows, int width) {
  mark<<<1, width>>>(rows + 8 * (blockIdx.x * 4 + threadIdx.x));  // child_is_refused
}

CASE(child_overruns) { mark_rows<<<3, 4>>>(zeros(96), fixed ? 8 : 9); }
CASE(child_is_refused) { mark_rows<<<1, 1>>>(zeros(2048), fixed ? 1024 : 2048); }

__global__ void ask(int* status) {
  mark<<<dim3(1, 70000), 1>>>(status);
  status[0] = cudaGetLastError();
  status[1] = cudaGetLastError();
}

CASE(refusal_is_handled) {
  int* status = zeros(2);
  ask<<<1, 1>>>(status);
  REQUIRE(download(status, 2) == std::vector<int>{cudaErrorInvalidConfiguration, 0});
}

__global__ void ignore(int* /*pointer*/) {}
__global__ void pass_on(int* global) {
  __shared__ int own;
  ignore<<<1, 1>>>(global != nullptr ? global : &own);
}

CASE(shared_pointer_for_child) { pass_on<<<1, 1>>>(fixed ? zeros(1) : nullptr); }

__global__ void take_seed(long long /*seed*/) {}
__global__ void pass_seed(int shared_bytes) { take_seed<<<1, 1, shared_bytes>>>(0x9123'4567'89AB); }

CASE(child_without_opt_in) {
  if (fixed) OK(cudaFuncSetAttribute(take_seed, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
  pass_seed<<<1, 1>>>(65536);
}

__global__ void launch_and_store(int* numbers, const int* place) {
  append<<<1, 1>>>(numbers, 1);
  numbers[*place] = 0;
}

CASE(parent_overruns) { launch_and_store<<<1, 1>>>(zeros(4), upload<int>({fixed ? 3 : 4})); }

CASE(many_pending) {
  if (fixed) OK(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 4096));
  pass_on<<<3, 1024>>>(zeros(1));
}

#ifdef WITH_CLUSTERS
__global__ void __cluster_dims__(2) in_pairs(int* marks) { marks[blockIdx.x] = 1; }
__global__ void start_pairs(int* marks, int blocks) { in_pairs<<<blocks, 1>>>(marks); }

CASE(half_a_cluster) { start_pairs<<<1, 1>>>(zeros(4), fixed ? 4 : 3); }
#endif
