"""The recorder alone, over runtimes and drivers that behave as the virtual device never does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

LAUNCH = "import ctypes, sys; print(*(ctypes.CDLL(path).launch(4) for path in sys.argv[1:]))"


@pytest.fixture
def library(root, tmp_path):
    """A library that launches kernels, linked to a runtime of its own."""

    def build(runtime_name, *flags, version=None):
        sources, runtime = root / "benchmarks/recorder", tmp_path / runtime_name
        compiler = ["cc", "-w", "-shared", "-fPIC", "-o"]
        if version:
            (tmp_path / "versions").write_text(version + " { global: *; };")
            flags += (f"-Wl,--version-script={tmp_path}/versions",)
        odd = Path(__file__).parent / "programs/odd_cuda.c"
        subprocess.check_call(
            [*compiler, runtime, sources / "idle_cuda.c", odd, f"-Wl,-soname,{runtime_name}", *flags]
        )
        user = tmp_path / f"uses-{runtime_name}"
        subprocess.check_call([*compiler, user, sources / "launches.c", runtime])
        return user

    return build


@pytest.fixture
def record(cuwhy_path, read_report, tmp_path):
    def run(*command, options=()):
        argv = [cuwhy_path, "record", "--report", "report.json", *options, "--", *command]
        environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "TMPDIR": str(tmp_path)}
        result = subprocess.run(
            argv, capture_output=True, text=True, cwd=tmp_path, env=environment, timeout=60
        )
        return result, read_report(tmp_path / "report.json")

    return run


def test_each_library_keeps_its_own_runtime(library, record):
    runtimes = [
        ("libcudart.so.11.0",) * 2,
        ("libcudart.so.12",) * 2,
        ("libcudart-5d1c.so.12", "libcudart.so.12"),
    ]
    users = [
        library(name, f"-DLAUNCH_RESULT={number}", version=version)
        for number, (name, version) in enumerate(runtimes, 1)
    ]
    result, report = record(sys.executable, "-c", LAUNCH, *users)
    refused = [entry["count"] for entry in report["unchecked"] if entry["name"] == "refused launches"]
    assert (result.stdout, refused) == ("1 2 3\n", [12])


def test_a_global_runtime_comes_first_if_it_has_the_version(library, record, tmp_path):
    library("libcudart.so.12", "-DLAUNCH_RESULT=1", version="libcudart.so.12")
    renamed = library("libcudart-5d1c.so.12", "-DLAUNCH_RESULT=2", version="libcudart.so.12")
    older = library("libcudart.so.11.0", "-DLAUNCH_RESULT=3", version="libcudart.so.11.0")
    script = "import ctypes; ctypes.CDLL('libcudart.so.12', ctypes.RTLD_GLOBAL); " + LAUNCH
    command = [sys.executable, "-c", script, renamed, older]
    bare = subprocess.check_output(command, text=True, env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert record(*command)[0].stdout == bare == "1 3\n"


def test_refused_markers_are_reported_and_the_last_launches_listed(library, record):
    result, report = record(sys.executable, "-c", LAUNCH, library("libcuda.so.1", "-DREFUSES_MARKERS"))
    assert (result.returncode, result.stdout) == (66, "700\n")
    assert "refused the markers, with error 801" in report["unchecked"][0]["reason"]
    (finding,) = report["findings"]
    assert "kernel" not in finding
    listed = [entry["message"] for entry in finding["related"] if entry["role"] == "previous"]
    assert [message.split("`")[1] for message in listed] == [f"kernel_{n}" for n in (3, 2, 1, 0)]


def test_markers_work_where_a_file_cannot_be_pinned(library, record):
    _, report = record(sys.executable, "-c", LAUNCH, library("libcuda.so.1"))
    assert (report["findings"][0]["kernel"], report["unchecked"]) == ("kernel_2", [])


@pytest.mark.parametrize(
    ("number", "name", "causes"),
    [
        (214, "cudaErrorECCUncorrectable", ["hardware"]),
        (226, "cudaErrorContained", ["kernel-bug", "hardware"]),
        (810, "cudaErrorMpsClientTerminated", []),
        (911, "cudaErrorExternalDevice", []),
    ],
)
def test_each_error_that_ends_a_process_has_its_own_causes(library, record, number, name, causes):
    _, report = record(sys.executable, "-c", LAUNCH, library("libcuda.so.1", f"-DSTICKY_ERROR={number}"))
    (finding,) = report["findings"]
    assert (finding["error"], [cause["id"] for cause in finding["causes"]]) == (name, causes)


@pytest.fixture
def with_event(library, record, tmp_path):
    def run(bus, kind, data, *flags):
        definitions = [f"-DBUS={bus}", f"-DTYPE={kind}", f"-DDATA={data}"]
        source = Path(__file__).parent / "programs/nvml.c"
        subprocess.check_call(
            ["cc", "-shared", "-fPIC", source, *definitions, "-o", tmp_path / "libnvidia-ml.so.1"]
        )
        return record(sys.executable, "-c", LAUNCH, library("libcuda.so.1", *flags))[1]["findings"]

    return run


@pytest.mark.parametrize(
    ("event", "cause", "note"),
    [
        ((0, 8, 79), "not your code: at this time, GPU 0 reported Xid 79", ""),
        ((0, 2, 0), "an ECC error that could not be corrected", ""),
        ((0, 8, 31), None, "GPU 0 reported Xid 31"),
        ((0, 1, 0), None, "was corrected"),
        ((1, 8, 79), None, ""),
    ],
)
def test_only_a_failure_of_this_gpu_blames_the_hardware(with_event, event, cause, note):
    (finding,) = with_event(*event)
    assert [(each["id"], cause in each["message"]) for each in finding["causes"]] == (
        [("hardware", True)] if cause else []
    )
    assert [note in each for each in finding["notes"] if "GPU 0 reported" in each] == ([True] if note else [])


def test_a_failure_of_the_gpu_is_a_warning_if_cuda_reports_none(with_event):
    (finding,) = with_event(0, 8, 48, "-DSTICKY_ERROR=0")
    assert (finding["severity"], finding["causes"][0]["id"]) == ("warning", "hardware")


def test_the_self_test_fails_without_a_gpu_and_on_a_driver_that_does_nothing(cuwhy_path, library, tmp_path):
    def self_test():
        environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
        return subprocess.run(
            [cuwhy_path, "record", "--self-test"], capture_output=True, text=True, env=environment
        )

    library("libcuda.so.1")
    result = self_test()
    assert result.returncode == 1 and "no usable GPU" in result.stderr
    library("libcuda.so.1", "-DSTARTS")
    result = self_test()
    assert result.returncode == 1 and "0 of 9 work" in result.stderr, result.stderr


def test_a_library_call_keeps_its_arguments_and_is_marked_on_its_stream(library, record, tmp_path):
    library("libcuda.so.1")
    compiler = ["cc", Path(__file__).parent / "programs/closed_library.c", "-o"]
    subprocess.check_call([*compiler, "libcudnn.so.9", "-DLIBRARY", "-shared", "-fPIC"], cwd=tmp_path)
    subprocess.check_call([*compiler, "caller", "libcudnn.so.9", "libcuda.so.1"], cwd=tmp_path)
    result, report = record("./caller")
    assert result.stdout.splitlines() == [*(f"10 15 27 0.25 33 {number}" for number in range(3)), "5000"]
    (finding,) = report["findings"]
    assert "`cudnnBatchNormalizationBackwardEx`" in finding["message"]
    assert "launch 3 of 3, on stream 0xabc0" in finding["notes"][0]


@pytest.fixture
def stale_handles(library, record, tmp_path):
    library("libcuda.so.1")
    compiler = ["cc", Path(__file__).parent / "programs/stale_handles.c", "-o"]
    subprocess.check_call([*compiler, "libcufft.so.12", "-DLIBRARY", "-shared", "-fPIC"], cwd=tmp_path)
    subprocess.check_call([*compiler, "caller", "libcufft.so.12", "libcuda.so.1"], cwd=tmp_path)
    return lambda case: record("./caller", case)[1]["findings"]


@pytest.mark.parametrize(("case", "stream"), [("kept", "stream 0xabc0"), ("destroyed", "the default stream")])
def test_a_plan_has_its_stream_until_it_is_destroyed(stale_handles, case, stream):
    (finding,) = stale_handles(case)
    assert f"launch 3 of 3, on {stream}" in finding["notes"][0]


def test_a_kernel_outlives_another_binary_that_registered_it(stale_handles):
    assert [finding["kernel"] for finding in stale_handles("twin")] == ["shared_template"]


def test_a_program_without_cuda_keeps_its_status_and_nothing_is_left(record, tmp_path):
    result, report = record("sh", "-c", 'readlink "$CUWHY_RECORDING/markers"; exit 7')
    assert (result.returncode, report["verdict"]) == (7, "incomplete")
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]
    assert not Path(result.stdout.strip()).exists()


def test_a_wild_write_into_the_ring_does_not_cost_the_report(library, record):
    damage = """
import glob, os, random
(path,) = glob.glob(os.environ["CUWHY_RECORDING"] + "/rings/*.ring")
generator = random.Random(int(os.environ.get("SEED", 0)))
with open(path, "r+b") as ring:
    for start in (200, 5000, 70000, os.path.getsize(path) - (8 << 20)):
        for _ in range(100):
            ring.seek(start + generator.randrange(1200))
            ring.write(generator.randbytes(2))
"""
    user = library("libcuda.so.1")
    for seed in range(5):
        result, report = record("env", f"SEED={seed}", sys.executable, "-c", LAUNCH + damage, user)
        assert (result.returncode, report["findings"][0]["error"]) == (66, "cudaErrorIllegalAddress")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["record"], "name the command"),
        (["record", "--from-step", "3", "true"], "requires --capture"),
        (["record", "--capture", "x", "--from-step", "-1", "true"], "not a whole number"),
        (["record", "--guard-memory", "1GiB", "true"], "requires --guard"),
        (["record", "--without", "rules,all", "true"], "`all` is none of"),
        (["record", "--self-test", "true"], "takes no command"),
        (["record", "--self-test", "--guard"], "excludes"),
        (["record", "--bundle", "/proc/none", "true"], "cannot make the folder"),
        (["run", "--like-hardware", "--checks", "race", "true"], "excludes"),
        (["run", "--batch", "absent.cuwhy", "true"], "cannot use `absent.cuwhy`"),
    ],
)
def test_bad_usage_is_refused(cuwhy_path, words, complaint):
    result = subprocess.run([cuwhy_path, *words], capture_output=True, text=True)
    assert result.returncode == 125
    assert complaint in result.stderr
