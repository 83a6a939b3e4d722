// With other.cu, a program of relocatable device code. Each file has a private table of the same name.
#include <cooperative_groups.h>

#include "../cases.h"

extern __device__ int scale;
__device__ int element_of(const int* data, int at);

static __device__ const char* volatile table = "main";

__global__ void gather(const int* data, int* out) {
  const int at = cooperative_groups::this_thread_block().thread_rank();
  out[at] = scale * element_of(data, at) + table[0];
}

CASE(overrun) {
  int* out = zeros(5);
  gather<<<1, fixed ? 4 : 5>>>(upload(counting(4)), out);
  REQUIRE(download(out, 4)[3] == 10 * (3 + 'o') + 'm');
}
