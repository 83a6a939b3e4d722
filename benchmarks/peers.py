"""Three simple kernels beside Oclgrind, which checks, and PoCL, which compiles and checks nothing.

python benchmarks/peers.py build/bin/cuwhy
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "peers"
COUNT = 1 << 24
# It would take an hour on the full size.
OCLGRIND_COUNT = 1 << 14
ROUNDS = 15
# Each kernel's time for an element, and its result.
Times = dict[str, tuple[float, str]]


def measured(*command: object, **variables: str) -> Times:
    words = [str(word) for word in command]
    run = subprocess.run(words, cwd=SOURCES, env={**os.environ, **variables}, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(run.stderr)
    return {name: (float(time), result) for name, time, result in map(str.split, run.stdout.splitlines())}


def median_ratio(name: str, these: Sequence[Times], those: Sequence[Times]) -> float:
    return statistics.median(this[name][0] / that[name][0] for this, that in zip(these, those, strict=True))


def main() -> None:
    cuwhy = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        on_cuda, on_opencl = Path(folder, "on_cuda"), Path(folder, "on_opencl")
        nvcc = ["nvcc", "-O2", "-std=c++17", "-arch=compute_80", "-cudart", "shared"]
        subprocess.run([*nvcc, "on_cuda.cu", "-o", on_cuda], cwd=SOURCES, check=True)
        subprocess.run(["g++", "-O2", "on_opencl.cpp", "-lOpenCL", "-o", on_opencl], cwd=SOURCES, check=True)
        # They take turns, so that a busy or quiet spell of the host hits all.
        turns = [
            run
            for threads in "12" * ROUNDS
            for run in (
                measured(cuwhy, "run", on_cuda, COUNT, CUWHY_THREADS=threads),
                measured(on_opencl, COUNT, POCL_CACHE_DIR=folder, POCL_MAX_PTHREAD_COUNT=threads),
            )
        ]
        alone, pocl_alone, ours, pocl = (turns[first::4] for first in range(4))
        oclgrind = measured("oclgrind", "--num-threads", 2, on_opencl, OCLGRIND_COUNT)
    for name, (_, result) in ours[0].items():
        if {result} != {pocl[0][name][1], oclgrind[name][1]}:
            sys.exit(f"the results of {name} differ")
        print(
            f"{name:20} {median_ratio(name, [oclgrind] * ROUNDS, ours):5.0f} times as fast as Oclgrind; "
            f"{median_ratio(name, ours, pocl):.1f} times PoCL's time; "
            f"two threads give {median_ratio(name, alone, ours):.2f} times one, "
            f"and {median_ratio(name, pocl_alone, pocl):.2f} on PoCL"
        )


if __name__ == "__main__":
    main()
