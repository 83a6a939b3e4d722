"""numba_overrun.py THREADS: a kernel writes one element for each thread, into an array of 10."""

import sys

import numpy as np
from numba import cuda


@cuda.jit
def mark(out):
    out[cuda.grid(1)] = 1


out = cuda.device_array(10, np.float32)
mark[1, int(sys.argv[1])](out)
assert out.copy_to_host().sum() == 10
