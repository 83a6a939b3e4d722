// Keeps 96 values alive at once.
#pragma once

template <class T>
__device__ __forceinline__ T mix_many(const T* in, int rounds) {
  T values[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) values[i] = in[i] + threadIdx.x;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 96; ++i) values[i] = values[i] * values[(i + 1) % 96] + 1;
  }
#pragma unroll
  for (int i = 1; i < 96; ++i) values[0] += values[i];
  return values[0];
}
