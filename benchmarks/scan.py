"""What a scan of examples/llm costs beside its data loader alone.

python benchmarks/scan.py build/bin/cuwhy PYTHON_WITH_TRANSFORMERS [ROWS...]

A million rows take 10 GB of memory in the program itself, and 3 GB of disk.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples/llm"


def cost(*command: object) -> tuple[float, int]:
    """Processor seconds, and the most memory in MiB."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def main() -> None:
    cuwhy, python, *counts = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        for rows in counts or ("20000", "200000", "1000000"):
            subprocess.run([sys.executable, EXAMPLE / "make_rows.py", folder, rows], check=True)
            job = (python, EXAMPLE / "fine_tune.py", Path(folder, "fixed.jsonl"))
            alone, alone_memory = cost(*job, "loader-only")
            scan, memory = cost(cuwhy, "scan", "--gpu-memory", "80GiB", "--report", report, *job)
            coverage = json.loads(report.read_text())["coverage"]
            print(f"{rows} rows: {scan:.1f} s in {memory} MiB, {scan / alone:.2f} times the loader's time")
            print(f"  the loader alone: {alone:.1f} s in {alone_memory} MiB")
            print(f"  the model ran {coverage['batches_run']} of {coverage['batches']} batches", flush=True)


if __name__ == "__main__":
    main()
