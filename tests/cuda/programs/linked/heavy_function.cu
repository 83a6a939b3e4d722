#include "../many_values.h"

__device__ int mixed(const int* in, int rounds) { return mix_many(in, rounds); }
