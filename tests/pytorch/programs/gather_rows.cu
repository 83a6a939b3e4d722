// Kernels as extensions have them: they trust their pointers.
#include <cuda_bf16.h>

#include <cassert>
#include <cstdint>

__global__ void gather_rows(const float* table, const int64_t* ids, float* out, int width) {
  out[blockIdx.x * width + threadIdx.x] = table[ids[blockIdx.x] * width + threadIdx.x];
}

extern "C" int launch_gather_rows(const float* table, const int64_t* ids, float* out, int count, int width) {
  gather_rows<<<count, width>>>(table, ids, out, width);
  return cudaDeviceSynchronize();
}

__global__ void keep_ends(int* ends) {
  ends[0] = threadIdx.x;
  ends[1] = -threadIdx.x;
}

extern "C" void launch_keep_ends(int* ends) { keep_ends<<<1, 32>>>(ends); }

__global__ void require_positive(const __nv_bfloat16* rates) {
  assert(rates[threadIdx.x] > __float2bfloat16(0));
}

extern "C" int launch_require_positive(const __nv_bfloat16* rates, int count) {
  require_positive<<<1, count>>>(rates);
  return cudaDeviceSynchronize();
}

__global__ void sum_pairs(const float2* pairs, float* out) {
  const float2 pair = pairs[threadIdx.x];
  out[threadIdx.x] = pair.x + pair.y;
}

extern "C" int launch_sum_pairs(const float2* pairs, float* out, int count) {
  sum_pairs<<<1, count>>>(pairs, out);
  return cudaDeviceSynchronize();
}

// Nothing asks whether the launch was accepted.
extern "C" void launch_sum_pairs_unchecked(const float2* pairs, float* out, int count) {
  sum_pairs<<<1, count>>>(pairs, out);
}
