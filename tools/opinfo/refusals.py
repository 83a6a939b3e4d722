#!/usr/bin/env python3
"""Checks that host operators refuse exactly the calls that PyTorch's own kernels refuse.

The calls are OpInfo's error inputs, and a sample of each operator in every type, with its backward pass.
Exits with 0 if none differs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python", required=True, help="an interpreter with expecttest, and a torch with PTX"
    )
    parser.add_argument("--cuwhy", default=HERE.parent.parent / "build/bin/cuwhy")
    parser.add_argument("--match", default="", help="only operators whose name holds this pattern")
    parser.add_argument("--operators", type=int, help="only this many operators, drawn with --seed")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def outcomes(options: argparse.Namespace, ops: str) -> dict[str, str]:
    """A call that kills its process keeps the outcome "crashes", and another process takes the rest."""
    with tempfile.TemporaryDirectory() as folder:
        results, finished = Path(folder, "results"), Path(folder, "results.finished")
        results.touch()
        wanted = {"match": options.match, "operators": options.operators, "seed": options.seed}
        worker = [
            options.python,
            HERE / "refusals_worker.py",
            json.dumps({**wanted, "results": str(results)}),
        ]
        while not finished.exists():
            size = results.stat().st_size
            run = subprocess.run([options.cuwhy, "run", "--ops", ops, "--", *worker], capture_output=True)
            if not finished.exists() and results.stat().st_size == size:
                sys.exit(run.stderr.decode(errors="replace")[-4000:])
        return dict(map(json.loads, results.read_text().splitlines()))


def main() -> int:
    options = parse_arguments()
    with ThreadPoolExecutor() as pool:
        kernels, host = pool.map(lambda ops: outcomes(options, ops), ("kernels", "host"))
    differences = 0
    for call in dict.fromkeys([*kernels, *host]):
        theirs, ours = kernels.get(call, "absent"), host.get(call, "absent")
        if theirs.partition(":")[0] == ours.partition(":")[0] != "crashes":
            continue
        differences += 1
        print(f"{call}\n    kernels: {theirs}\n    host:    {ours}")
    refused = sum(outcome.startswith("fails") for outcome in kernels.values())
    print(f"{differences} of {len(kernels)} calls differ; the kernels refuse {refused}")
    return int(differences > 0 or not kernels)


if __name__ == "__main__":
    sys.exit(main())
