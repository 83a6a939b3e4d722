"""Kernels that reach the runtime from PyTorch by other ways than its own build: NVRTC, Triton, extensions."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
SCRIPT = PROGRAMS / "compiled_at_run_time.py"
BOTH_BUILDS = ["torch-release", pytest.param("torch-2.10", marks=pytest.mark.slow)]


def line_of(path, text):
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)
    return path.name, number


def place(location):
    return Path(location["file"]).name, location["line"]


@pytest.fixture
def run_case(cuwhy_run, torch_python, tmp_path):
    """Also requires that nothing is left in the user's caches."""

    def run(environment, *words, options=(), workers=1):
        places = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME", "TRITON_CACHE_DIR"], tmp_path)
        settings = {**places, "PYTHONDONTWRITEBYTECODE": 1, "TORCHINDUCTOR_COMPILE_THREADS": workers}
        result = cuwhy_run(torch_python(environment), SCRIPT, *words, options=options, env=settings)
        assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
        return result

    return run


def test_pytorchs_own_operators_graphs_and_autotuning(run_case):
    run = run_case("torch-2.10", "correct", options=["--ops", "kernels"])
    run.assert_clean()
    assert "kernel cache" not in run.stderr


@pytest.mark.parametrize("environment", BOTH_BUILDS)
def test_a_fault_in_triton_points_at_its_python_line(run_case, environment):
    finding = run_case(environment, "triton_kernel").first
    assert (finding["code"], finding["kernel"]) == ("out-of-bounds", "double_values")
    assert place(finding["device_location"]) == line_of(PROGRAMS / "triton_kernels.py", "# store")
    assert line_of(SCRIPT, "# launch") in map(place, finding["stack"])
    run_case(environment, "triton_kernel", "fixed").assert_clean()


def test_a_race_in_triton_has_the_kernels_two_lines(run_case):
    race = ["--checks", "race"]
    finding = run_case("torch-release", "triton_race", options=race).first
    (other,) = (related for related in finding["related"] if related["role"] == "other-thread")
    assert [place(other["location"]), place(finding["location"])] == [
        line_of(PROGRAMS / "triton_kernels.py", f"# {side} side") for side in ("first", "second")
    ]
    run_case("torch-release", "triton_race", "fixed", options=race).assert_clean()


@pytest.mark.parametrize("environment", BOTH_BUILDS)
def test_torch_compile_gives_the_cpus_gradients_with_its_workers_up(run_case, environment):
    run = run_case(environment, "compiled_by_workers", workers=2)
    run.assert_clean()
    assert run.report["coverage"]["launches"] >= 2


@pytest.mark.slow
@pytest.mark.parametrize("environment", ["torch-release", "torch-2.10"])
def test_a_bad_index_under_torch_compile(run_case, environment):
    finding = run_case(environment, "compiled_lookup").first
    assert (finding["code"], place(finding["location"])) == (
        "device-assert",
        line_of(SCRIPT, "table[ids] * 2"),
    )
    assert finding["causes"][0]["evidence"][0]["tensor"] == "ids"
    run_case(environment, "compiled_lookup", "fixed").assert_clean()


@pytest.mark.slow
def test_torch_compile_can_reduce_overhead_with_graphs(run_case):
    run_case("torch-release", "compiled_into_graphs").assert_clean()


@pytest.mark.parametrize("environment", [*BOTH_BUILDS, "torch-1.10"])
def test_the_profiler_goes_on_without_a_gpu(run_case, environment):
    run_case(environment, "profiled").assert_clean()


def test_an_extension_of_the_release_wheel_has_its_overrun_caught(cuwhy_run, torch_python, toolkit, tmp_path):
    python = torch_python("torch-release")
    folder = shutil.copytree(PROGRAMS / "extension", tmp_path / "extension")
    home = toolkit.parent.parent if toolkit.parent.name == "targets" else toolkit
    settings = {
        **os.environ,
        "TORCH_CUDA_ARCH_LIST": "8.0+PTX",
        "CUDA_HOME": home,
        "CPATH": toolkit / "include",
    }
    subprocess.run([python, "setup.py", "-q", "build_ext", "--inplace"], cwd=folder, env=settings, check=True)
    (library,) = folder.glob("shifts*.so")

    finding = cuwhy_run(python, folder / "use.py", library, 100).first
    assert (finding["code"], finding["access"]["offset"]) == ("out-of-bounds", "400")
    assert place(finding["location"]) == line_of(folder / "use.py", "shifts.left")
    assert place(finding["device_location"]) == line_of(folder / "kernel.cu", "in[i + 1]")
    # The extension's own suite, as its CI would run it.
    run = cuwhy_run(python, "-m", "pytest", "suite.py", cwd=folder)
    assert "1 failed, 2 passed" in run.stdout
    assert (run.status, [each["test"] for each in run.findings]) == (66, ["suite.py::test_left[100]"])
    cuwhy_run(python, folder / "use.py", library, 99).assert_clean()
