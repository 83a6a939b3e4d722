"""cupy_graph.py INDEX [cold]: a graph writes there, in an array of 10."""

import sys

import cupy

put = cupy.RawKernel('extern "C" __global__ void put(float* out, int index) { out[index] = 1; }', "put")
with cupy.cuda.Stream(non_blocking=True) as stream:
    out = cupy.empty(10, "float32")
    if "cold" not in sys.argv:
        put((1,), (1,), (out, cupy.int32(0)))
    stream.begin_capture()
    scratch = cupy.empty(10, "float32")
    put((1,), (1,), (out, cupy.int32(sys.argv[1])))  # captured
    graph = stream.end_capture()
    graph.launch()
    stream.synchronize()
