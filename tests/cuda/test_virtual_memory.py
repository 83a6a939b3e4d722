"""cuMemMap and its kin, and what a GPU's driver prints about a fault."""

import re
import signal
from pathlib import Path

import pytest

LIKE_HARDWARE = ["--gpus", "2", "--like-hardware"]
CORRECT = ["adjacent_mappings", "contents_belong_to_the_handle", "questions", "thousands_of_reservations"]
DENIED = [
    ("past_the_mapping", "out-of-bounds", "wrote past the end of 2.00 MiB of mapped memory"),
    ("before_the_mapping", "out-of-bounds", "wrote before the start of 2.00 MiB of mapped memory"),
    ("unused_read", "out-of-bounds", "read past the end"),
    ("nothing_mapped", "invalid-pointer", "at a reserved address where nothing is mapped"),
    ("no_access", "invalid-pointer", "to which GPU 0 has no access"),
    ("read_only", "invalid-pointer", "that GPU 0 may only read"),
    ("only_peer_access", "invalid-pointer", "to which GPU 1 has no access"),
    ("after_unmapping", "use-after-free", "in memory that was unmapped"),
    ("copy_past_the_mapping", "out-of-bounds", "cudaMemcpy read past the end"),
    ("fill_over_a_hole", "use-after-free", "cudaMemset wrote in memory that was unmapped"),
    ("product_past_the_mapping", "out-of-bounds", "past the end"),
]
DUMPS = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1, "CUDA_COREDUMP_SHOW_PROGRESS": 1}


@pytest.fixture(scope="module")
def program(cases, toolkit):
    return cases("virtual_memory.cu", "-lcuda", "-lcublas", f"-L{toolkit}/lib/stubs")


@pytest.mark.parametrize("name", CORRECT)
def test_correct_uses(program, name):
    program.assert_passes(name)
    assert program.run(name, options=LIKE_HARDWARE).stdout == "finished\n"


def test_the_other_checks_are_silent_across_mappings(program):
    program.assert_passes("adjacent_mappings", options=["--gpus", "2", "--checks", "all"])


def test_bad_arguments_are_refused(program):
    run = program.run("refusals")
    assert run.stdout == "finished\n", run.stderr
    assert {finding["severity"] for finding in run.findings} == {"note"}


def test_a_launch_in_mapped_memory_leaves_no_bundle(program, tmp_path):
    run = program.run("no_access", options=["--bundle", tmp_path])
    assert "no bundle was saved: the launch used addresses from cuMemAddressReserve" in run.stderr


def test_sharing_is_refused_by_name(program):
    run = program.run("exported")
    assert [entry["name"] for entry in run.report["unchecked"]] == ["cuMemExportToShareableHandle"]


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        *DENIED,
        ("freed_as_an_allocation", "invalid-free", "cannot free memory in a reserved address range"),
        ("misaligned", "misaligned", "not a multiple of 4"),
    ],
)
def test_findings(program, name, code, words):
    finding = program.assert_found(name, code)
    assert words in finding["message"]
    assert program.marked_line(name) in [frame.get("line") for frame in finding["stack"]]


@pytest.mark.parametrize("name", [name for name, _, _ in DENIED])
def test_like_hardware_it_is_an_illegal_address(program, name):
    assert ": status 700\n" in program.run(name, options=LIKE_HARDWARE).stderr
    assert program.run(name, "fixed", options=LIKE_HARDWARE).stdout == "finished\n"


@pytest.mark.parametrize("environment", ["torch-release", "torch-2.10"])
def test_pytorchs_expandable_segments(cuwhy_run, torch_python, environment):
    run = cuwhy_run(
        torch_python(environment),
        Path(__file__).parent / "programs/expandable_segments.py",
        options=["--like-hardware"],
        env={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    )
    assert run.stdout == "finished\n", run.stderr


@pytest.mark.parametrize(
    ("name", "exception", "kernel"),
    [
        ("no_access", "ILLEGAL_ADDRESS (14)", "4fill"),
        ("misaligned", "MISALIGNED_ADDRESS (6)", "4fill"),
        ("assertion", "ASSERT (12)", "6insist"),
    ],
)
def test_the_drivers_exception_log(program, tmp_path, name, exception, kernel):
    env = {**DUMPS, "CUDA_COREDUMP_GENERATION_FLAGS": "skip_global_memory,skip_abort"}
    run = program.run(name, options=LIKE_HARDWARE, env=env, cwd=tmp_path)
    lines = re.findall(r"^\[\d\d:\d\d:\d\d\.\d{6}\] coredump: (.*)", run.stderr, re.MULTILINE)
    assert lines[:2] == [f"Detected an exception of type CUDBG_EXCEPTION_WARP_{exception}", "  - Device: 0"]
    assert re.fullmatch(rf"  #0\t0x\w+\t_Z\w*{kernel}\w+", lines[-1])
    assert (": status 7" in run.stderr, list(tmp_path.iterdir())) == (True, [])
    assert "coredump" not in program.run(name, "fixed", options=LIKE_HARDWARE, env=env).stderr


def test_an_exception_aborts_only_like_hardware(program):
    run = program.run("no_access", options=LIKE_HARDWARE, env=DUMPS)
    assert ("coredump: Stack trace" in run.stderr, run.report["program"]["signal"]) == (True, signal.SIGABRT)
    assert "coredump" not in program.run("no_access", env=DUMPS).stderr
    assert "coredump" not in program.run("no_access", options=LIKE_HARDWARE).stderr
