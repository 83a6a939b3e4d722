"""grid_sync.py CUWHY: processor time of `race` on `grid.sync()`, as a multiple of `memory`'s."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path


def seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder, "grid_sync"))
        source = str(Path(__file__).with_suffix(".cu"))
        subprocess.run(["nvcc", "-arch=compute_75", source, "-o", program], check=True)
        for arch in ("7.5", "8.0", "12.0"):
            run = [sys.argv[1], "run", "--gpu-arch", arch, "--checks"]
            memory, race = (seconds([*run, checks, program]) for checks in ("memory", "race"))
            print(f"--gpu-arch {arch}: memory {memory:.2f} s, race {race / memory:.1f} times that")


if __name__ == "__main__":
    main()
