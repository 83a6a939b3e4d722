"""The wheel of `make wheel`, on a system that has glibc 2.28 and nothing else."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.wheel]
HOME = Path("/home/user")


@pytest.fixture(scope="module")
def wheel(root):
    (path,) = root.glob("dist/cuwhy-*.whl")
    return path


@pytest.fixture(scope="module")
def old_system(root, wheel, torch_python, tmp_path_factory):
    """Runs a command there. The checkout is out of sight, and the Python is conda-forge's."""
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(root / "examples", home / "examples")
    shutil.copy(wheel, home)
    python, release = torch_python("manylinux"), torch_python("torch-release").parents[1]
    tools = python.parents[1]
    glibc = tools / "x86_64-conda-linux-gnu/sysroot/lib64"
    mounts = {"/lib64": glibc, "/usr/lib64": glibc, tools: tools, release: release, "/sys": "/sys"}
    mounts |= {path: path for path in ("/etc/passwd", "/etc/group")}
    sandbox = [
        *(
            "bwrap",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--tmpfs",
            "/tmp",
            "--bind",
            home,
            HOME,
            "--chdir",
            HOME,
        ),
        *(word for target, source in mounts.items() for word in ("--ro-bind", source, target)),
    ]
    env = {
        "PATH": f"{HOME}/env/bin:{os.defpath}",
        "HOME": HOME,
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        # PyTorch's wheel takes the C++ runtime from the system.
        "LD_LIBRARY_PATH": tools / "lib",
        "PYTHONPATH": next(release.glob("lib/*/site-packages")),
    }

    def run(*command, status=0):
        result = subprocess.run([*sandbox, *command], env=env, capture_output=True, text=True, timeout=600)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    run(python, "-m", "venv", "env")
    assert run("python", "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))") == "glibc 2.28\n"
    run("python", "-m", "pip", "install", "--no-index", wheel.name)
    return run


def test_its_tag_and_size(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 30e6


def test_run_and_data_on_the_segmentation_example(old_system):
    old_system("python", "examples/segmentation/make_data.py", "data")
    train = ["cuwhy", "run", "python", "examples/segmentation/train.py"]
    assert "read from data/faulty/masks/0011.npy" in old_system(*train, "data/faulty", status=66)
    assert "cuwhy: clean" in old_system(*train, "data/fixed")
    assert "0011.npy" in old_system("cuwhy", "data", "data/faulty/masks", "--classes", "3", status=1)


def test_scan_on_the_language_model_example(old_system):
    old_system("python", "examples/llm/make_rows.py", "rows")
    scan = ["cuwhy", "scan", "--gpu-memory", "80GiB", "python", "examples/llm/fine_tune.py"]
    assert "rows/faulty.jsonl:17501" in old_system(*scan, "rows/faulty.jsonl", status=66)


def test_each_mechanism_of_record(old_system):
    old_system("cuwhy", "run", "--like-hardware", "--", "cuwhy", "record", "--self-test")
