// A kernel whose registers do not allow every block.
#include "cases.h"

__global__ void many_sums(const float* in, float* out, int rounds) {
  float sums[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) sums[i] = in[i] + threadIdx.x;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 96; ++i) sums[i] = sums[i] * sums[(i + 1) % 96] + 1;
  }
#pragma unroll
  for (int i = 1; i < 96; ++i) sums[0] += sums[i];
  out[threadIdx.x] = sums[0];
}

// Its PTX alone leaves it open whether they must all be kept.
__global__ void many_counts(const int* in, int* out, int rounds) {
  int counts[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) counts[i] = in[i] + threadIdx.x;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 96; ++i) counts[i] = counts[i] * counts[(i + 1) % 96] + 1;
  }
#pragma unroll
  for (int i = 1; i < 96; ++i) counts[0] += counts[i];
  out[threadIdx.x] = counts[0];
}

CASE(too_many_integers) {
  many_counts<<<1, fixed ? 256 : 1024>>>(zeros<int>(96), zeros<int>(1024), 1);  // too_many_integers
}

CASE(too_many_registers) {
  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, many_sums));
  REQUIRE(attributes.numRegs >= 80);
  const int threads = attributes.maxThreadsPerBlock + (fixed ? 0 : 1);
  many_sums<<<1, threads>>>(zeros<float>(96), zeros<float>(1024), 1);  // too_many_registers
}

CASE(too_many_to_cooperate) {
  int each = 0;
  int multiprocessors = 0;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, many_sums, 256, 0));
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  REQUIRE(each == 2);
  float* in = zeros<float>(96);
  float* out = zeros<float>(256);
  int rounds = 0;
  void* arguments[] = {&in, &out, &rounds};
  const int blocks = each * multiprocessors + (fixed ? 0 : 1);
  OK(cudaLaunchCooperativeKernel(many_sums, blocks, 256, arguments));  // too_many_to_cooperate
}

CASE(largest_block) { many_sums<<<1, 1024>>>(zeros<float>(96), zeros<float>(1024), 1); }
