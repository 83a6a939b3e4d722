// The synchronisation of libcu++ and cooperative groups, used well and badly.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cuda/atomic>
#include <cuda/barrier>

#include "cases.h"

namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

__global__ void count_in_wide_tiles(int* out) {
  out[threadIdx.x] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), 1, cg::plus<int>());
}

CASE(tile_of_two_warps) {
  int* out = zeros(128);
  count_in_wide_tiles<<<1, 128>>>(out);
  REQUIRE(download(out, 128) == std::vector<int>(128, 64));
}

__global__ void meet(int absent, bool publishes) {
  __shared__ Barrier barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x + absent);
  if (publishes) __syncthreads();
  barrier.arrive_and_wait();  // count_too_high barrier_not_published
}

CASE(count_too_high) { meet<<<2, 64>>>(fixed ? 0 : 1, true); }
CASE(barrier_not_published) { meet<<<1, 64>>>(0, fixed); }

__global__ void wait_for(int* flag) {
  cuda::atomic_ref<int, cuda::thread_scope_device>(*flag).wait(0);  // flag_stays_clear
}

CASE(flag_stays_clear) { wait_for<<<1, 1>>>(upload(std::vector<int>{fixed ? 1 : 0})); }

// One block sleeps for an hour, and the other gives up on it after two.
__global__ void sleep_and_watch(int* done) {
  using Clock = cuda::std::chrono::high_resolution_clock;
  const cuda::atomic_ref<int, cuda::thread_scope_device> flag(*done);
  const auto end = Clock::now() + cuda::std::chrono::hours(1 + blockIdx.x);
  while (flag.load() == 0 && Clock::now() < end) {
  }
  int unset = 0;
  flag.compare_exchange_strong(unset, 1 + blockIdx.x);
}

CASE(timeouts_end_in_order) {
  int* done = zeros(1);
  sleep_and_watch<<<2, 1>>>(done);
  REQUIRE(download(done, 1)[0] == 1);
}

__global__ void reverse(const int* in, int* out, bool waits) {
  __shared__ alignas(16) int tile[128];
  __shared__ Barrier barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), tile, in, cuda::aligned_size_t<16>(sizeof tile), barrier);
  if (waits) barrier.arrive_and_wait();
  __syncthreads();
  out[threadIdx.x] = tile[127 - threadIdx.x];  // barrier_not_awaited
}

CASE(barrier_not_awaited) { reverse<<<1, 128>>>(zeros(128), zeros(128), fixed); }

__global__ void mark_bytes(unsigned char* bytes) {
  if (threadIdx.x % 2 != 0) {
    bytes[threadIdx.x] = 1;
  } else {
    cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[threadIdx.x]).fetch_add(1);
  }
}

CASE(atomics_beside_plain_bytes) {
  auto* bytes = zeros<unsigned char>(64);
  mark_bytes<<<1, 64>>>(bytes);
  REQUIRE(download(bytes, 64) == std::vector<unsigned char>(64, 1));
}

__global__ void meet_in_grid() {
  cg::this_grid().sync();  // plain_launch_of_grid_sync
}

CASE(plain_launch_of_grid_sync) {
  if (fixed) return OK(cudaLaunchCooperativeKernel(meet_in_grid, 2, 32, nullptr));
  meet_in_grid<<<2, 32>>>();
}
