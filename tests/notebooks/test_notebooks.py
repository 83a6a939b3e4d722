import json
import os
import re
import subprocess
from pathlib import Path

BAD_CELL = "ids = torch.tensor([1, 7]).cuda()\nrows = table[ids]  # password=made-up"


def test_the_manuals_kernel_shows_a_finding_in_its_cell(
    root, cuwhy_path, read_report, torch_python, tmp_path
):
    python = torch_python("torch-release")
    kernel = json.loads(re.search(r"```json\n(.*?)```", (root / "docs/ci.md").read_text(), re.DOTALL)[1])
    kernel["argv"][2:2] = ["--report", str(tmp_path / "report.json")]
    (tmp_path / "kernels/cuwhy").mkdir(parents=True)
    (tmp_path / "kernels/cuwhy/kernel.json").write_text(json.dumps(kernel))
    path = os.pathsep.join([str(cuwhy_path.parent), str(python.parent), os.defpath])
    env = {"PATH": path, "HOME": tmp_path, "JUPYTER_PATH": tmp_path, "OMP_NUM_THREADS": "1"}
    cells = ["import torch; table = torch.ones(4, 2).cuda()", BAD_CELL, "print(table.sum().item())", BAD_CELL]
    command = [python, Path(__file__).parent / "programs/run_cells.py", *cells]
    result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr

    first, faulty, after, again = json.loads(result.stdout)
    assert (first, after) == ("", "8.0\n")
    assert "error[bad-argument]" in faulty
    assert "Cell In[2], line 2\n      rows = table[ids]  # password=REDACTED\n" in faulty
    assert "ids[1] is 7" in faulty
    assert "ids[1] is 7" in again
    assert read_report(tmp_path / "report.json")["verdict"] == "findings"
