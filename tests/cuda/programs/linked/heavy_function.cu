__device__ int mixed(const int* in, int rounds) {
  int counts[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) counts[i] = in[i] + threadIdx.x;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 96; ++i) counts[i] = counts[i] * counts[(i + 1) % 96] + 1;
  }
#pragma unroll
  for (int i = 1; i < 96; ++i) counts[0] += counts[i];
  return counts[0];
}
