// Programs that do their work on the GPU, or none, and then end in many ways.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cases.h"

__global__ void number(int* out) { out[threadIdx.x] = threadIdx.x; }

void work(int threads = 32) {
  number<<<1, threads>>>(zeros(32));
  OK(cudaDeviceSynchronize());
}

CASE(works) { work(); }

CASE(overruns) { work(fixed ? 32 : 33); }

CASE(segfault) {
  work();
  if (!fixed) std::raise(SIGSEGV);
}

CASE(killed) {
  work();
  if (!fixed) std::raise(SIGKILL);
}

CASE(bad_status) {
  work();
  if (!fixed) std::exit(4);
}

CASE(bad_status_without_handlers) {
  work();
  _exit(fixed ? 0 : 5);
}

CASE(counts_gpus_and_fails) {
  int gpus = 0;
  OK(cudaGetDeviceCount(&gpus));
  std::exit(1);
}

CASE(counts_gpus) {
  int gpus = 0;
  OK(cudaGetDeviceCount(&gpus));
  OK(cudaFree(nullptr));
  std::exit(0);
}

// As a job on a preemptible machine does.
CASE(stops_politely) {
  std::signal(SIGTERM, [](int) { _exit(0); });
  work();
  if (fixed) return;
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  sleep(100);
}

CASE(overruns_without_descriptors) {
  work();
  int* out = zeros(32);
  const rlimit none{0, 1024};
  const rlimit usual{1024, 1024};
  setrlimit(RLIMIT_NOFILE, &none);
  number<<<1, fixed ? 32 : 33>>>(out);
  cudaDeviceSynchronize();
  setrlimit(RLIMIT_NOFILE, &usual);
}

CASE(unchecked_launch) {
  int* out = zeros(2048);
  number<<<1, fixed ? 1024 : 2048>>>(out);  // unchecked_launch
  OK(cudaDeviceSynchronize());
  std::printf("finished\n");
  std::exit(0);
}

CASE(launch_error_replaced) {
  int* out = zeros(2048);
  void* huge = nullptr;
  number<<<1, 2048>>>(out);
  if (cudaMalloc(&huge, size_t{1} << 36) != cudaSuccess) cudaGetLastError();
}

CASE(pinned_rewritten_in_one_stream) {
  int* out = zeros(1);
  int* staged = nullptr;
  OK(cudaMallocHost(&staged, sizeof(int)));
  for (int step = 0; step < 2; ++step) {
    *staged = step;
    OK(cudaMemcpyAsync(out, staged, sizeof(int), cudaMemcpyHostToDevice));  // pinned_rewritten_in_one_stream
    if (fixed) OK(cudaStreamSynchronize(nullptr));
  }
}

CASE(unchecked_empty_launch) {
  work();
  number<<<0, 32>>>(nullptr);
  std::exit(0);
}

CASE(launch_tried_again) {
  int* out = zeros(2048);
  number<<<1, 2048>>>(out);
  if (cudaGetLastError() != cudaSuccess) number<<<2, 1024>>>(out);
}

// The virtual device has no scalar video instructions.
__global__ void choose(int* index, bool with_video) {
  int chosen = 3;
  if (with_video) asm volatile("vshr.s32.s32.u32.clamp %0, %0, %0;" : "+r"(chosen));
  *index = chosen;
}
__global__ void mark(int* marks, const int* index) { marks[*index] = 1; }

void mark_chosen(bool with_video, bool chooses) {
  int* index = upload(std::vector{-1});
  if (chooses) choose<<<1, 1>>>(index, with_video);
  cudaDeviceSynchronize();
  mark<<<1, 1>>>(zeros(4), index);
  cudaDeviceSynchronize();
  cudaGetLastError();
}

CASE(index_from_skipped_launch) { mark_chosen(!fixed, true); }

CASE(fault_before_skipped_launch) {
  mark_chosen(false, false);
  mark_chosen(true, true);
}
