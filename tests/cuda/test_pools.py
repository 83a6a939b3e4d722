"""An overrun inside a pool cannot be seen, so a pool is switched off or the run is incomplete."""

import os
import shutil
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def with_cupy(cuwhy_run, cache):
    (nvidia,) = cache.glob("envs/cupy/lib/python*/site-packages/nvidia")
    # It also loads cuFFT and the like, which that PyTorch has.
    folders = [*nvidia.glob("*/lib"), cache / "envs/torch-2.10/targets/x86_64-linux/lib"]
    env = {
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, folders)),
        "CUDA_PATH": nvidia / "cuda_runtime",
    }
    return lambda *words: cuwhy_run(
        cache / "envs/cupy/bin/python", PROGRAMS / "cupy_overrun.py", *words, env=env
    )


@pytest.mark.environment
def test_cupys_arrays_are_exact(with_cupy):
    assert with_cupy(11).first["code"] == "out-of-bounds"
    with_cupy(10).assert_clean()


@pytest.mark.environment
def test_a_pool_that_the_program_brings_back_is_named(with_cupy):
    run = with_cupy(11, "pool")
    assert (run.status, run.report["unchecked"][0]["name"]) == (125, "the bounds of CuPy's arrays")


@pytest.mark.parametrize(("name", "status"), [("librmm.so", 125), ("libplain.so", 0)])
def test_a_library_that_is_known_to_pool_is_named(cuwhy_run, nvcc, tmp_path, name, status):
    library = shutil.copy(nvcc(PROGRAMS / "one_kernel.cu", "-shared", "-Xcompiler", "-fPIC"), tmp_path / name)
    run = cuwhy_run(
        sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1]).launch_number(32)", library
    )
    assert (run.status, "RMM's arrays" in run.stderr) == (status, status != 0)
