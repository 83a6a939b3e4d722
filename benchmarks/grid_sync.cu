// Barriers in a grid that fills the GPU.
#include <cooperative_groups.h>

__global__ void exchange(int* partial, int* total) {
  if (threadIdx.x == 0) partial[blockIdx.x] = 1;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) atomicAdd(total, partial[gridDim.x - 1 - blockIdx.x]);
}

int main() {
  int blocks, threads, *partial, *total;
  cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, exchange);
  cudaMalloc(&partial, blocks * sizeof(int));
  cudaMalloc(&total, sizeof(int));
  void* arguments[] = {&partial, &total};
  for (int i = 0; i < 20; ++i) cudaLaunchCooperativeKernel(exchange, blocks, threads, arguments);
  return cudaDeviceSynchronize();
}
