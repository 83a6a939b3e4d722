"""cupy_overrun.py THREADS [pool]: a kernel writes one element for each thread, into an array of 10."""

import sys

import cupy

if "pool" in sys.argv:
    cupy.cuda.set_allocator(cupy.cuda.MemoryPool().malloc)
mark = cupy.RawKernel('extern "C" __global__ void mark(float* out) { out[threadIdx.x] = 1; }', "mark")
mark((1,), (int(sys.argv[1]),), (cupy.empty(10, "float32"),))
cupy.cuda.Device().synchronize()
