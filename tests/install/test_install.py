"""An installed cuwhy works away from the checkout, and needs nothing of the system but glibc."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

FAULT = "examples/cuda/differences.cu"
BAD_INDEX = "import torch; torch.zeros(4).cuda()[torch.tensor([7]).cuda()]"


def call(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def files_below(folder):
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


def assert_needs_only_glibc(binaries):
    needed = re.findall(r"Shared library: \[(.*)\]", call("readelf", "--dynamic", *binaries))
    assert {name for name in needed if not re.match(r"(lib(c|m|dl|rt|pthread)\.so|ld-linux)", name)} == set()


@pytest.fixture
def assert_works(root, nvcc, torch_python, tmp_path):
    def check(prefix):
        cuwhy = prefix / "bin/cuwhy"
        away = {"cwd": tmp_path, "env": {"PATH": os.defpath, "OMP_NUM_THREADS": "1"}}
        before = files_below(prefix / "lib/cuwhy")
        assert call(cuwhy, "--version", **away).startswith("cuwhy 0.")
        assert "Meaning" in call(cuwhy, "explain", "out-of-bounds", **away)
        assert "error[out-of-bounds]" in call(cuwhy, "run", nvcc(root / FAULT), status=66, **away)
        # A program in another environment, with another Python.
        found = call(cuwhy, "run", torch_python("torch-1.10"), "-c", BAD_INDEX, status=66, **away)
        assert "error[bad-argument]" in found
        assert files_below(prefix / "lib/cuwhy") == before

        assert_needs_only_glibc([cuwhy, *(path for path in before if ".so" in path.name)])
        assert not [path for path in before if not path.resolve().is_relative_to(prefix)]
        schema = (prefix / "share/cuwhy/report.schema.json").read_text()
        assert schema == (root / "schema/report.schema.json").read_text()
        assert (prefix / "share/bash-completion/completions/cuwhy").read_text() == call(
            cuwhy, "completion", "bash"
        )

    return check


def test_cmake_install_can_be_moved_to_a_path_with_spaces(cuwhy_path, tmp_path, assert_works):
    call("cmake", "--install", cuwhy_path.parent.parent, "--prefix", tmp_path / "first place")
    assert_works((tmp_path / "first place").rename(tmp_path / "my tools é"))


@pytest.mark.slow
def test_a_wheel_from_a_git_url(root, tmp_path, assert_works):
    origin = tmp_path / "origin"
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root)
    for name in filter(lambda name: (root / name).is_file(), listed.split("\0")):
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, origin / name)
    call("git", "init", "--quiet", cwd=origin)
    call("git", "add", "--all", "--force", cwd=origin)
    call(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All", cwd=origin
    )

    prefix = tmp_path / "my env"
    call(sys.executable, "-m", "venv", prefix)
    pip = [prefix / "bin/python", "-m", "pip", "--no-cache-dir"]
    (tmp_path / "my scratch").mkdir()
    # With the usual build's layout and compilers, a compiler cache serves this build too.
    env = {
        **os.environ,
        "TMPDIR": tmp_path / "my scratch",
        "CCACHE_BASEDIR": tmp_path,
        "SKBUILD_BUILD_DIR": "build",
    }
    env = {"CC": "cc", "CXX": "c++", **env}
    call(*pip, "wheel", "--wheel-dir", tmp_path, f"git+{origin.as_uri()}", env=env)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.name.endswith("-py3-none-linux_x86_64.whl")
    assert wheel.stat().st_size < 30e6
    assert any("third-party" in name for name in zipfile.ZipFile(wheel).namelist())
    shutil.rmtree(origin)

    call(*pip, "install", "--no-index", wheel)
    assert_works(prefix)
    call(*pip, "uninstall", "--yes", "cuwhy")
    assert [path for path in files_below(prefix) if "cuwhy" in str(path.relative_to(prefix))] == []
