// With heavy_function.cu: a kernel that has its need for registers from another file.
#include "../cases.h"

__device__ int mixed(const int* in, int rounds);

__global__ void mix(const int* in, int* out) { out[threadIdx.x] = mixed(in, 1); }

CASE(heavy_callee) {
  mix<<<1, fixed ? 256 : 1024>>>(zeros(96), zeros(1024));  // heavy_callee
}
