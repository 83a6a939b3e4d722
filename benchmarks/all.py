"""Runs the benchmarks of `cuwhy run` one after another. The machine should be idle.

python benchmarks/all.py build/bin/cuwhy PYTHON_WITH_PTX PYTHON_WITH_A_RELEASE_WHEEL
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main() -> None:
    cuwhy, with_ptx, release = sys.argv[1:]

    def inside(ops: str, python: str, script: str) -> list[str]:
        return [cuwhy, "run", "--ops", ops, "--", python, str(HERE / script)]

    commands = {
        "operators as kernels": inside("kernels", with_ptx, "operators.py"),
        "a kernel compiled at run time": inside("auto", release, "triton_kernel.py"),
        "training, all as kernels": inside("kernels", with_ptx, "training.py"),
        "training, by default, on a build with PTX": inside("auto", with_ptx, "training.py"),
        "training, by default, on a release wheel": inside("auto", release, "training.py"),
        "decoding, on a release wheel": inside("auto", release, "decoding.py"),
        "peers and threads": [sys.executable, str(HERE / "peers.py"), cuwhy],
        "large tensors": inside("kernels", with_ptx, "sizes.py"),
        "start-up and long runs": [with_ptx, str(HERE / "scaling.py"), cuwhy],
        "origins, on a build with PTX": inside("auto", with_ptx, "origins.py"),
        "origins, on a release wheel": inside("auto", release, "origins.py"),
        "a scan": [sys.executable, str(HERE / "scan.py"), cuwhy, release],
        "all checks": [sys.executable, str(HERE / "checks.py"), with_ptx],
        "races at a grid's barrier": [sys.executable, str(HERE / "grid_sync.py"), cuwhy],
        "the recorder": [sys.executable, str(HERE / "recorder/cost.py"), cuwhy],
        "the recorder, on a step": [sys.executable, str(HERE / "recorder/step.py"), cuwhy, release],
    }
    for title, command in commands.items():
        print(f"\n# {title}", flush=True)
        run = subprocess.run(command, stderr=subprocess.PIPE, text=True)
        if run.returncode != 0:
            sys.exit(run.stderr)


if __name__ == "__main__":
    main()
