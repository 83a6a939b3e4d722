"""Runs commands on the device under test and on the virtual one, each within a time limit."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Sequence

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


class Failure(Exception):
    """Ends an item, and says why."""


@dataclasses.dataclass
class Outcome:
    status: int  # As a shell gives it. Under `cuwhy run`, the program's own.
    stdout: str
    stderr: str
    report: dict[str, Any]  # What the command wrote to `report.json`.

    def __str__(self) -> str:
        return f"exit status {self.status}\n{self.stderr[-4000:]}"


def read_report(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text() or "{}") if path.exists() else {}


@dataclasses.dataclass
class Machine:
    cuwhy: Path
    is_test_bed: bool = False
    # As driver.py describes it. The virtual device is made alike.
    device: dict[str, Any] = dataclasses.field(default_factory=lambda: {"arch": "8.0", "memory": 24 << 30})
    deadline: float = math.inf

    def on_host(self, command: Sequence[object], seconds: float, **variables: str) -> Outcome:
        """In a folder of its own."""
        # The test bed is slow, and has no GPU to be freed.
        left = min(seconds * (10 if self.is_test_bed else 1), self.deadline - time.monotonic())
        if left <= 0:
            raise Failure("its part had no time left")
        with tempfile.TemporaryDirectory() as folder:
            stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
            # Files, since a process that is stuck in the driver would keep a pipe open.
            with stdout.open("w") as output, stderr.open("w") as errors:
                process = subprocess.Popen(
                    [str(word) for word in command],
                    cwd=folder,
                    env={**os.environ, **variables},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
            try:
                status = process.wait(left)
            except subprocess.TimeoutExpired:
                said = stderr.read_text(errors="replace")[-4000:]
                raise Failure(f"it was ended after {left:.0f} s\n{said}") from None
            finally:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
            run, report = (read_report(Path(folder, name)) for name in ("run.json", "report.json"))
            return Outcome(
                run["program"]["exit_status"] if run else 128 - status if status < 0 else status,
                stdout.read_text(errors="replace"),
                stderr.read_text(errors="replace"),
                report,
            )

    def on_device(self, command: Sequence[object], seconds: float, **variables: str) -> Outcome:
        if not self.is_test_bed:
            return self.on_host(command, seconds, **variables)
        return self.on_host([*self._cuwhy_run("--like-hardware"), *command], seconds, **variables)

    def on_virtual_device(self, command: Sequence[object], *options: str) -> Outcome:
        return self.on_host([*self._cuwhy_run("--report", "report.json", *options), *command], 60)

    def _cuwhy_run(self, *options: str) -> list[object]:
        alike = ["--gpu-arch", self.device["arch"], "--gpu-memory", f"{self.device['memory'] >> 20}MiB"]
        return [self.cuwhy, "run", "--report", "run.json", *alike, *options, "--"]
