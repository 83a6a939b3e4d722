// Races, divergent barriers and wrong masks. `fixed` is a template argument, as a barrier under a flag
// would be another program.
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/barrier>

#include "cases.h"

constexpr unsigned kFullWarp = ~0U;

#define TWINS(name, blocks, threads)                                                                         \
  template <bool fixed>                                                                                      \
  __global__ void name(int* data, int* flags);                                                               \
  CASE(name) { (fixed ? name<true> : name<false>)<<<blocks, threads>>>(upload(counting(1024)), zeros(64)); } \
  template <bool fixed>                                                                                      \
  __global__ void name(int* data, int* flags)

#define CORRECT(name, blocks, threads)                                         \
  __global__ void name(int* data, int* flags);                                 \
  CASE(name) { name<<<blocks, threads>>>(upload(counting(1024)), zeros(64)); } \
  __global__ void name(int* data, int* flags)

TWINS(reverse_tile, 2, 128) {
  __shared__ int tile[128];
  tile[threadIdx.x] = data[threadIdx.x];  // other:reverse_tile
  if (fixed) __syncthreads();
  data[256 + blockIdx.x * 128 + threadIdx.x] = tile[127 - threadIdx.x];  // reverse_tile
}

TWINS(refill_tile, 1, 64) {
  __shared__ int tile[64];
  int sum = 0;
#pragma unroll 1
  for (int round = 0; round < 3; ++round) {
    tile[threadIdx.x] = data[round * 64 + threadIdx.x];  // refill_tile
    __syncthreads();
    sum += tile[(threadIdx.x + 32) % 64];  // other:refill_tile
    if (fixed) __syncthreads();
  }
  flags[threadIdx.x] = sum;
}

TWINS(within_warp, 1, 32) {
  __shared__ int tile[32];
  tile[threadIdx.x] = data[threadIdx.x];  // other:within_warp
  if (fixed) __syncwarp();
  flags[threadIdx.x] = tile[threadIdx.x ^ 1];  // within_warp
}

TWINS(half_of_warp, 1, 32) {
  __shared__ int tile[32];
  tile[threadIdx.x] = data[threadIdx.x];  // other:half_of_warp
  __syncwarp(0xFFFFU << (threadIdx.x & 16));
  flags[threadIdx.x] = tile[threadIdx.x ^ (fixed ? 8 : 16)];  // half_of_warp
}

TWINS(clear_counter, 1, 64) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;  // other:clear_counter
  if (fixed) __syncthreads();
  flags[atomicAdd(&count, 1)] = 1;  // clear_counter
}

TWINS(read_histogram, 1, 64) {
  __shared__ int bins[4];
  if (threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[data[threadIdx.x] % 4], 1);  // other:read_histogram
  if (fixed) __syncthreads();
  if (threadIdx.x == 63) flags[0] = bins[3];  // read_histogram
}

TWINS(one_slot, 1, 32) {
  flags[0] = fixed ? 7 : threadIdx.x;  // one_slot other:one_slot
}

TWINS(overlapping_blocks, 4, 64) {
  const int i = blockIdx.x * (fixed ? 64 : 32) + threadIdx.x;
  data[i] = blockIdx.x;  // overlapping_blocks other:overlapping_blocks
}

TWINS(bytes_of_word, 1, 2) {
  if (threadIdx.x == 0) reinterpret_cast<char*>(data)[fixed ? 4 : 3] = 9;
  if (threadIdx.x == 1) flags[0] = data[0];
}

TWINS(shift_in_place, 4, 64) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  const int next = data[i + 64];  // other:shift_in_place

  data[fixed ? 512 + i : i] = next + 1;  // shift_in_place
}

TWINS(atomic_for_block, 4, 32) {
  fixed ? atomicAdd(flags, 1) : atomicAdd_block(flags, 1);  // atomic_for_block other:atomic_for_block
}

TWINS(barrier_for_grid, 4, 32) {
  atomicAdd(flags, data[threadIdx.x]);
  __syncthreads();
  if (blockIdx.x == 3 && threadIdx.x == 0) data[500] = fixed ? atomicAdd(flags, 0) : *flags;
}

__device__ void wait_for(const int* flag) {
  while (*static_cast<const volatile int*>(flag) == 0) {
  }
  __threadfence();
}

TWINS(missing_fence, 2, 1) {
  if (blockIdx.x == 1) {
    data[0] = 5;
    if (fixed) __threadfence();
    atomicExch(flags, 1);
  } else {
    wait_for(flags);
    flags[1] = data[0];
  }
}

TWINS(fence_for_block, 2, 1) {
  if (blockIdx.x == 1) {
    data[0] = 5;
    fixed ? __threadfence() : __threadfence_block();
    atomicExch(flags, 1);
  } else {
    wait_for(flags);
    flags[1] = data[0];
  }
}

TWINS(relaxed_flag, 2, 1) {
  const cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flags);
  if (blockIdx.x == 0) {
    data[0] = 5;
    ready.store(1, fixed ? cuda::memory_order_release : cuda::memory_order_relaxed);
  } else {
    while (ready.load(cuda::memory_order_acquire) == 0) {
    }
    flags[1] = data[0];
  }
}

TWINS(other_warps_unfinished, 2, 64) {
  if (blockIdx.x == 0) {
    data[threadIdx.x] = 5;
    __threadfence();
    if (fixed) __syncthreads();
    if (threadIdx.x == 0) atomicExch(flags, 1);
  } else if (threadIdx.x == 0) {
    wait_for(flags);
    flags[1] = data[63];
  }
}

TWINS(wrong_lock, 4, 64) {
  int* lock = flags + (fixed ? 0 : blockIdx.x);
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  data[0] += 1;
  __threadfence();
  atomicExch(lock, 0);
}

TWINS(consumer_too_early, 1, 64) {
  __shared__ int tile[32];
  if (threadIdx.x < 32) {
    if (!fixed) asm volatile("bar.arrive 1, 64;" ::: "memory");
    tile[threadIdx.x] = data[threadIdx.x];
    if (fixed) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    flags[threadIdx.x] = tile[threadIdx.x - 32];
  }
}

TWINS(arrive_too_early, 1, 64) {
  __shared__ int tile[64];
  __shared__ cuda::barrier<cuda::thread_scope_block> filled;
  if (threadIdx.x == 0) init(&filled, 64);
  __syncthreads();
  if (fixed) tile[threadIdx.x] = data[threadIdx.x];
  auto token = filled.arrive();
  if (!fixed) tile[threadIdx.x] = data[threadIdx.x];
  filled.wait(std::move(token));
  flags[threadIdx.x] = tile[63 - threadIdx.x];
}

TWINS(copy_not_awaited, 1, 64) {
  __shared__ int tile[64];
  __shared__ cuda::barrier<cuda::thread_scope_block> filled;
  if (threadIdx.x == 0) init(&filled, 64);
  __syncthreads();
  cuda::memcpy_async(tile + threadIdx.x, data + threadIdx.x, cuda::aligned_size_t<4>(4), filled);
  if (fixed) filled.arrive_and_wait();
  flags[threadIdx.x] = tile[63 - threadIdx.x];
  if (fixed && flags[threadIdx.x] != 63 - threadIdx.x) __trap();
}

TWINS(barrier_in_branch, 1, 64) {
  if (fixed || threadIdx.x < 32) {
    data[threadIdx.x] += 1;
    __syncthreads();  // barrier_in_branch
  }
  flags[threadIdx.x] = 1;
  __syncthreads();  // other:barrier_in_branch
}

TWINS(outside_own_mask, 1, 32) {
  flags[threadIdx.x] = __ballot_sync(fixed ? kFullWarp : 0xFFFF, data[threadIdx.x] > 3);  // outside_own_mask
}

TWINS(masks_differ, 1, 32) {
  const unsigned mask = threadIdx.x >= 16 ? 0xFFFF0000 : fixed ? 0xFFFF : kFullWarp;
  flags[threadIdx.x] = __any_sync(mask, data[threadIdx.x] > 3);  // masks_differ
}

TWINS(shuffle_from_exited, 1, 32) {
  if (!fixed && threadIdx.x >= 20) return;
  int sum = threadIdx.x < 20 ? data[threadIdx.x] : 0;
  for (int step = 16; step > 0; step /= 2)
    sum += __shfl_down_sync(kFullWarp, sum, step);  // shuffle_from_exited
  if (threadIdx.x == 0) flags[0] = sum;
}

TWINS(mask_names_absent_lanes, 1, 32) {
  if (threadIdx.x < 16) {
    flags[threadIdx.x] =
        __ballot_sync(fixed ? 0xFFFF : kFullWarp, data[threadIdx.x] > 3);  // mask_names_absent_lanes
  }
  __syncthreads();
}

CORRECT(last_block_sums, 16, 64) {
  __shared__ bool is_last;
  if (threadIdx.x == 5) data[blockIdx.x] = blockIdx.x;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(flags, 1) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  if (threadIdx.x < gridDim.x) atomicAdd(flags + 1, data[threadIdx.x]);
  if (threadIdx.x == 0) flags[0] = 0;
}

CORRECT(swap_loop, 4, 64) {
  int seen = *flags;
  for (int expected = seen - 1; expected != seen;) {
    expected = seen;
    seen = atomicCAS(flags, expected, expected + 2);
  }
  if (data[threadIdx.x] > flags[1]) atomicMax(flags + 1, data[threadIdx.x]);
}

CORRECT(volatile_reduction, 1, 32) {
  volatile __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  tile[threadIdx.x + 32] = 0;
  for (int step = 16; step > 0; step /= 2) tile[threadIdx.x] = tile[threadIdx.x] + tile[threadIdx.x + step];
  flags[threadIdx.x] = tile[0];
}

CORRECT(all_write_then_read, 200, 64) {
  __shared__ int scale;
  scale = data[3];
  data[512 + threadIdx.x] = threadIdx.x;
  asm volatile("" ::: "memory");
  flags[0] = scale;
  __syncthreads();
  flags[1 + threadIdx.x % 8] = data[512 + threadIdx.x % 8];
}

CORRECT(syncwarp_in_both_arms, 1, 32) {
  __shared__ int tile[32];
  if (threadIdx.x % 2 == 0) {
    tile[threadIdx.x] = data[threadIdx.x];
    __syncwarp();
    flags[threadIdx.x] = tile[threadIdx.x + 1];
  } else {
    tile[threadIdx.x] = 3;
    __syncwarp();
    data[threadIdx.x] = tile[threadIdx.x - 1];
  }
}

CORRECT(branch_in_dropped_lanes, 1, 8) {
  int most = data[threadIdx.x];
  for (int step = 4; step > 0; step /= 2) {
    const int other = __shfl_down_sync(kFullWarp, most, step);
    if (other > most) asm volatile("mov.u32 %0, %1;" : "=r"(most) : "r"(other));
  }
  if (threadIdx.x == 0) flags[0] = most;
}

CORRECT(unused_absent_lanes, 1, 20) {
  int sum = data[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) {
    const int other = __shfl_down_sync(0xFFFFF, sum, step);
    if (threadIdx.x + step < 20) sum += other;
  }
  flags[threadIdx.x] = sum;
}

__global__ void rotate_in_grid(int* data) {
  const auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < 4; ++round) {
    const int next = data[(grid.thread_rank() + 65) % grid.size()];
    grid.sync();
    data[grid.thread_rank()] = next;
    grid.sync();
  }
}

CASE(grid_sync) {
  int* data = upload(counting(512));
  void* arguments[] = {&data};
  OK(cudaLaunchCooperativeKernel(rotate_in_grid, dim3(8), dim3(64), arguments));
  REQUIRE(download(data, 1)[0] == 260);
}

__global__ void add_through_table(int** table, int stride) {
  table[0][blockIdx.x * stride] += 1;  // through_table other:through_table
}

CASE(through_table) { add_through_table<<<2, 1>>>(upload(std::vector{zeros(2)}), fixed ? 1 : 0); }

// All blocks but the last are alike. That one departs from them after its first accesses.
__global__ void late_departure(int* out, const int* partners, bool skips_sync) {
  __shared__ int tile[64];
  const bool is_last = blockIdx.x == gridDim.x - 1;
  tile[threadIdx.x] = threadIdx.x;
  __syncwarp();
  const int neighbour = tile[threadIdx.x ^ 1];
  if (!is_last || !skips_sync) __syncwarp();
  tile[threadIdx.x ^ partners[is_last]] = neighbour;
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = tile[threadIdx.x];
}

CASE(last_block_skips_a_sync) { late_departure<<<300, 64>>>(zeros(300 * 64), zeros(2), !fixed); }
CASE(last_block_goes_elsewhere) {
  late_departure<<<300, 64>>>(zeros(300 * 64), upload<int>({0, fixed ? 2 : 32}), false);
}

// Each block counts in bins of its own choice. Only the last one reads them too.
__global__ void late_reader(int* out, bool meets) {
  __shared__ int bins[64];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[(threadIdx.x * 5 + blockIdx.x) % 64], 1);
  if (blockIdx.x != gridDim.x - 1) return;
  if (meets) __syncthreads();
  out[threadIdx.x] = bins[threadIdx.x];
}

CASE(last_block_reads_its_counts) { late_reader<<<300, 64>>>(zeros(64), fixed); }
