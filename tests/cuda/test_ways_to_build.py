"""One kernel, built and damaged in the ways that decide whether cuwhy can run it."""

import shutil
import struct
import subprocess
import sys

import pytest

SOURCE = "one_kernel.cu"
FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)


def assert_incomplete(run, *words):
    assert (run.status, run.verdict, run.findings) == (125, "incomplete", []), run.stderr
    assert all(word in run.stderr for word in words), run.stderr


def test_the_default_static_runtime_is_replaced(cases):
    cases(SOURCE, cudart="static").assert_blamed("overrun", "out-of-bounds")


def test_a_library_with_a_static_runtime_is_checked(cases, cuwhy_run):
    library = cases(SOURCE, "-shared", "-Xcompiler=-fPIC", cudart="static").program
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).launch_number(int(sys.argv[2]))"
    assert cuwhy_run(sys.executable, "-c", script, library, 33).first["code"] == "out-of-bounds"
    cuwhy_run(sys.executable, "-c", script, library, 32).assert_clean()


def test_a_stripped_static_runtime_gets_the_flag_to_rebuild_with(cases, cuwhy_run, tmp_path):
    stripped = tmp_path / "stripped"
    subprocess.run(["strip", "-o", stripped, cases(SOURCE, cudart="static").program], check=True)
    assert_incomplete(cuwhy_run(stripped, "overrun"), "stripped", "-cudart shared")


def test_a_default_stream_for_each_thread(cases):
    cases(SOURCE, "--default-stream=per-thread").assert_blamed("overrun", "out-of-bounds")


def test_a_kernel_whose_body_is_only_in_machine_code_is_named(nvcc, cuwhy_run, root):
    flags = ["-DONLY_FOR=900", "-gencode=arch=compute_90,code=sm_90"]
    program = nvcc(root / "tests/cuda/programs" / SOURCE, *flags)
    assert_incomplete(cuwhy_run(program, "overrun", options=["--gpu-arch", "9.0"]), "`number`", "has no body")


def test_machine_code_alone_is_named(cases):
    assert_incomplete(cases(SOURCE, "-code=sm_80").run("overrun"), "number", "no PTX", "-arch=compute_80")


@pytest.mark.parametrize(
    ("offset", "damage"),
    [(0, b"oops"), (8, struct.pack("<Q", 2**40)), (24, struct.pack("<Q", 2**31)), (160, bytes(range(64)))],
    ids=["magic", "size", "image size", "contents"],
)
def test_a_damaged_fat_binary_is_named(cases, cuwhy_run, tmp_path, offset, damage):
    damaged = shutil.copy(cases(SOURCE).program, tmp_path / "program")
    contents = bytearray(damaged.read_bytes())
    start = contents.rindex(FATBIN_MAGIC) + offset
    contents[start : start + len(damage)] = damage
    damaged.write_bytes(contents)
    assert_incomplete(cuwhy_run(damaged, "overrun"), "number", "damaged")


def test_separately_compiled_files_are_linked_in_a_debug_build(cases, root):
    other = root / "tests/cuda/programs/linked/other.cu"
    program = cases("linked/main.cu", other, "-rdc=true", "-G")
    location = program.assert_found("overrun", "out-of-bounds", options=["--checks", "all"])["location"]
    assert (location["file"], location["line"]) == (str(other), 5)


@pytest.mark.parametrize("name", ["copies", "nvrtc"])
def test_a_static_runtime_in_a_file_without_kernels(cases, toolkit, name):
    program = cases("host_only.cpp", "--no-device-link", cudart="static")
    program.assert_passes(name, env={"CUDA_HOME": toolkit, "LD_LIBRARY_PATH": toolkit / "lib"})
