__device__ int scale = 10;

static __device__ const char* volatile table = "other";

__device__ int element_of(const int* data, int at) { return data[at] + table[0]; }
