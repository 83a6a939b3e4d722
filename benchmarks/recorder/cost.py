"""cost.py [CUWHY]: the processor time that `cuwhy record` adds to a launch, over an idle runtime."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
LAUNCHES = 500_000
ROUNDS = 5
PYTHON_FRAMES = 40
GOAL = 1.0


def microseconds_each(library: ctypes.CDLL, depth: int) -> float:
    if depth > 0:
        return microseconds_each(library, depth - 1)
    start = time.process_time()
    library.launch(LAUNCHES)
    return (time.process_time() - start) / LAUNCHES * 1e6


def measure(folder: str, with_python: bool) -> float:
    if with_python and os.environ.get("CUWHY_RECORDING"):
        # As importing PyTorch does.
        from cuwhy.boot import recorded_frames

        recorded_frames.install()
    library = ctypes.CDLL(f"{folder}/launches.so")
    return sorted(microseconds_each(library, PYTHON_FRAMES) for _ in range(ROUNDS))[ROUNDS // 2]


def main(cuwhy: str) -> int:
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        compiler = ["cc", "-O2", "-shared", "-fPIC", "-o"]
        driver = f"{folder}/libcuda.so.1"
        subprocess.check_call([*compiler, driver, str(HERE / "idle_cuda.c"), "-Wl,-soname,libcuda.so.1"])
        subprocess.check_call([*compiler, f"{folder}/launches.so", str(HERE / "launches.c"), driver])
        environment = {**os.environ, "LD_LIBRARY_PATH": folder}
        for stack, title in (
            ("native", "native frames only"),
            ("python", f"{PYTHON_FRAMES} Python frames too"),
        ):
            command = [sys.executable, __file__, "--measure", folder, stack]
            record = [cuwhy, "record", "--report", f"{folder}/report.json", "--"]
            bare, recorded = (
                float(subprocess.check_output(prefix + command, env=environment, stderr=subprocess.DEVNULL))
                for prefix in ([], record)
            )
            report = json.loads(Path(folder, "report.json").read_text())
            assert (report["coverage"]["launches"], report["unchecked"]) == (ROUNDS * LAUNCHES, []), report
            costs.append(recorded - bare)
            print(f"{title}: {costs[-1]:.2f} microseconds a launch")
    return int(max(costs) >= GOAL)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(measure(sys.argv[2], sys.argv[3] == "python"))
    else:
        sys.exit(main(sys.argv[1] if sys.argv[1:] else str(HERE.parent.parent / "build/bin/cuwhy")))
