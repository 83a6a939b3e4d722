"""The tests in units/ import the layer, so they run where PyTorch is. They need no device."""

import os
import subprocess
from pathlib import Path

UNITS = Path(__file__).parent / "units"


def test_the_units_pass(torch_python, cuwhy_path):
    layer = cuwhy_path.parent.parent / "lib/cuwhy/python"
    command = [torch_python("torch-release"), "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [*command, "--confcutdir", UNITS, UNITS],
        env={**os.environ, "PYTHONPATH": str(layer)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
