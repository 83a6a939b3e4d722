"""What start-up and an explanation cost, and how time and memory grow with the length of a run.

python benchmarks/scaling.py build/bin/cuwhy
"""

import subprocess
import sys
import time

PEAK = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"
TRAINING = """
import resource, time, torch
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01)
def train(steps):
    start = time.perf_counter()
    for _ in range(steps):
        optimizer.zero_grad()
        labels = torch.randint(10, (32,)).cuda()
        torch.nn.functional.cross_entropy(model(torch.randn(32, 64).cuda()), labels).backward()
        optimizer.step()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
train(10)
seconds, peaks = zip(*(train(100) for _ in range(100)))
print(f"10 times the steps take {sum(seconds) / sum(seconds[:10]):.1f} times as long, and the best 100 of "
      f"the last 1,000 take {min(seconds[-10:]) / min(seconds[:10]):.2f} times those of the first; "
      f"peak memory {peaks[9]} MiB, then {peaks[-1]} MiB")
"""
ALLOCATIONS = """
import ctypes, resource, torch
torch.cuda.init()
runtime, pointer = ctypes.CDLL(None), ctypes.c_void_p()
reference, peaks = ctypes.byref(pointer), []
for count in (1 << 20, (1 << 25) - (1 << 20)):
    for _ in range(count):
        if runtime.cudaMalloc(reference, 64) or runtime.cudaFree(pointer):
            raise MemoryError
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
print(f"peak memory is {peaks[0]} MiB after 2^20 allocations and {peaks[1]} MiB after 2^25")
"""
# Each thread of this scan loops over a whole column, and runs off the storage in its last turn.
EXPLANATIONS = """
import time, torch
def scan(rows, missing):
    x = torch.ones(rows, 512).cuda()
    x.untyped_storage().resize_(4 * 512 * (rows - missing))
    start = time.perf_counter()
    try:
        x.cumsum(0).cpu()
    except RuntimeError:
        pass
    return time.perf_counter() - start
scan(2, 0)
for rows in (100, 10_000, 100_000):
    print(f"explaining a fault in turn {rows} of a loop adds {scan(rows, 1) - scan(rows, 0):.2f} s")
"""


def cost(prefix: list[str], code: str) -> tuple[float, int]:
    """The best seconds and MiB of three runs."""
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        command = [*prefix, sys.executable, "-c", f"{code}; {PEAK}"]
        output = subprocess.run(command, capture_output=True, check=True).stdout
        runs.append((time.perf_counter() - start, int(output)))
    return min(runs)


def main() -> None:
    cuwhy = [sys.argv[1], "run"]
    seconds, memory = cost([], "import torch")
    for ops in ("kernels", "auto"):
        more_seconds, more_memory = cost(
            [*cuwhy, "--ops", ops, "--"], "import torch; (torch.ones(8, device='cuda') + 1).cpu()"
        )
        print(
            f"--ops {ops}: a first launch adds {more_seconds - seconds:.2f} s and {more_memory - memory} MiB "
            f"to the {seconds:.2f} s and {memory} MiB of `import torch`",
            flush=True,
        )
    for program, status in ((TRAINING, 0), (ALLOCATIONS, 0), (EXPLANATIONS, 66)):
        command = [*cuwhy, "--ops", "kernels", "--", sys.executable, "-c", program]
        run = subprocess.run(command, stderr=subprocess.PIPE, text=True)
        if run.returncode != status:
            sys.exit(run.stderr)


if __name__ == "__main__":
    main()
