"""The batches that `record` and `run` keep take no file descriptors, and little of /dev/shm."""

import json
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs/many_tensors.py"
MIB = 1 << 20
TENSORS = 8 * 7


@pytest.fixture(params=["record", "run"])
def left_over(request, cuwhy_path, torch_python, tmp_path):
    def run(*arguments, environment="torch-2.10"):
        command = [cuwhy_path, request.param, torch_python(environment), PROGRAM, *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.stdout and "the batches" not in result.stderr, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize("environment", ["torch-2.10", pytest.param("torch-1.10", marks=pytest.mark.slow)])
def test_only_the_programs_own_batch_has_descriptors(left_over, environment):
    seen = left_over("file_descriptor", MIB // 16, environment=environment)
    assert (seen["during"], seen["files"]) == (TENSORS, 0)
    # Those of the last four batches at most, and not of all six.
    assert seen["mapped"] < 9 * MIB


@pytest.mark.parametrize("strategy", ["file_descriptor", pytest.param("file_system", marks=pytest.mark.slow)])
def test_a_small_dev_shm_is_left_to_the_program(left_over, strategy):
    assert left_over(strategy, MIB // 2, "small")["mapped"] < MIB
