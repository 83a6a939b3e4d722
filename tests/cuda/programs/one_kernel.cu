// A kernel that writes one element too many unless `fixed`. Built in many ways, also as a library.
#include "cases.h"

__global__ void number(int* out) {
#if !defined(ONLY_FOR) || __CUDA_ARCH__ == ONLY_FOR
  out[threadIdx.x] = threadIdx.x;  // overrun
#endif
}

extern "C" void launch_number(int threads) {
  int* out = zeros(32);
  number<<<1, threads>>>(out);
  OK(cudaGetLastError());
  REQUIRE(download(out, 32) == counting(32));
}

CASE(overrun) { launch_number(fixed ? 32 : 33); }
