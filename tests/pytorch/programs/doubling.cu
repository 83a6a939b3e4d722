__global__ void twice_kernel(float* values) { values[threadIdx.x] *= 2; }

extern "C" void twice(float* values, int count) { twice_kernel<<<1, count>>>(values); }
