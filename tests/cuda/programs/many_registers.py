"""many_registers.py CLIENT [LIMIT]: the largest block, of a kernel that is compiled at run time."""

import sys

import numpy as np

COUNT = 96
LIMIT = int(sys.argv[2]) if sys.argv[2:] else None
START = [f"x{i} = data[{i} + thread]" for i in range(COUNT)]
TURN = [f"x{i} = x{i} * x{(i + 1) % COUNT} + x{(i + 2) % COUNT}" for i in range(COUNT)]
END = "data[2048 + thread] = " + " + ".join(f"x{i}" for i in range(COUNT))

if sys.argv[1] == "cupy":
    import cupy

    # Its limit is not the next kernel's.
    cupy.RawKernel('extern "C" __global__ void idle() {}', "idle", options=("--maxrregcount=32",)).compile()
    source = f"""extern "C" __global__ void mix(float* data, int rounds) {{
        int thread = threadIdx.x;
        float {", ".join(START)};
        for (int round = 0; round < rounds; ++round) {{ {"; ".join(TURN)}; }}
        {END};
    }}"""
    kernel = cupy.RawKernel(source, "mix", options=(f"--maxrregcount={LIMIT}",) if LIMIT else ())
    kernel((1,), (1024,), (cupy.zeros(4096, np.float32), np.int32(1)))
else:
    from numba import cuda

    cuda.jit("void()", max_registers=32)(lambda: None)[1, 1]()
    body = ["thread = cuda.threadIdx.x", *START, "for _ in range(rounds): " + "; ".join(TURN), END]
    names = {"cuda": cuda}
    exec("def mix(data, rounds):\n    " + "\n    ".join(body), names)
    cuda.jit(max_registers=LIMIT)(names["mix"])[1, 1024](cuda.to_device(np.zeros(4096, np.float32)), 1)
