// A kernel whose registers do not allow every block.
#include "cases.h"
#include "many_values.h"

__global__ void many_sums(const float* in, float* out, int rounds) {
  out[threadIdx.x] = mix_many(in, rounds);
}

// Its PTX alone leaves it open whether they must all be kept.
__global__ void many_counts(const int* in, int* out, int rounds) { out[threadIdx.x] = mix_many(in, rounds); }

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

__global__ void __launch_bounds__(256) bounded(const int* in, int rounds, int* out) {
  out[threadIdx.x] = mix_many(in, rounds);
}

CASE(bounded_cooperation) {
  int each = 4;
  int multiprocessors = 0;
  if (fixed) OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, bounded, 256, 0));
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  int* in = zeros(96);
  int* out = zeros(256);
  int rounds = 0;
  void* arguments[] = {&in, &rounds, &out};
  OK(cudaLaunchCooperativeKernel(bounded, each * multiprocessors, 256, arguments));  // bounded_cooperation
}

CASE(largest_block) { many_sums<<<1, 1024>>>(zeros<float>(96), zeros<float>(1024), 1); }
