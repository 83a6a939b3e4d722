"""Launches that need more registers than a GPU has."""

import json
import os
import subprocess

import pytest


@pytest.fixture(autouse=True)
def with_ptxas(monkeypatch, nvcc_path):
    monkeypatch.setenv("CUDA_HOME", str(nvcc_path.parent.parent))


@pytest.mark.parametrize(("code", "confidence"), [("compute_80,sm_80", "proved"), ("compute_80", "likely")])
def test_a_block_must_have_room_for_its_registers(cases, code, confidence):
    finding = cases("registers.cu", f"-code={code}").assert_blamed("too_many_registers", "invalid-launch")
    assert finding["causes"][0]["confidence"] == confidence
    cases("registers.cu", f"-code={code}", "-maxrregcount=64").assert_passes("largest_block")


@pytest.mark.parametrize("flags", [[], ["-maxrregcount=80"]])
def test_ptxas_counts_the_registers_of_ptx(cases, flags):
    program = cases("registers.cu", "-code=compute_80", *flags)
    finding = program.assert_blamed("too_many_integers", "invalid-launch")
    assert "ptxas gives it " + ("80 " if flags else "") in json.dumps(finding)


def test_without_ptxas_a_doubtful_block_is_not_clean(cases, tmp_path):
    (tmp_path / "ptxas").symlink_to("/bin/false")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    program = cases("registers.cu", "-code=compute_80")
    run = program.run("too_many_integers", env=env)
    assert (run.verdict, run.findings) == ("incomplete", [])
    assert [each["name"] for each in run.report["unchecked"]] == ["the registers of kernel `many_counts`"]
    program.assert_passes("too_many_integers", "fixed", env=env)
    assert "one of its loops" in program.run("largest_block", env=env).first["causes"][0]["message"]
    cases("registers.cu", "-code=compute_80", "-maxrregcount=64").assert_passes("too_many_integers", env=env)


def test_a_ptxas_that_refuses_is_quoted(cases, tmp_path):
    ptxas = tmp_path / "ptxas"
    ptxas.write_text("#!/bin/sh\necho 'ptxas in, line 9; fatal   : Unsupported .version 9.0' >&2; exit 255\n")
    ptxas.chmod(0o755)
    program = cases("registers.cu", "-code=compute_80")
    run = program.run("too_many_integers", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert run.report["unchecked"][0]["reason"].endswith("ptxas could not tell: Unsupported .version 9.0")


@pytest.mark.parametrize(
    ("arch", "flags"),
    [("compute_90", []), ("compute_90a", []), ("compute_80", ["-rdc=true"]), ("compute_80", ["-G"])],
)
def test_ptxas_is_asked_as_the_ptx_was_built(cases, arch, flags):
    program = cases("registers.cu", *flags, arch=arch)
    run = program.run("too_many_integers")
    assert run.report["unchecked"] == []
    # A debug build keeps its array in memory.
    assert [each["code"] for each in run.findings] == ([] if "-G" in flags else ["invalid-launch"])


def test_a_function_of_another_file_counts_and_the_advice_links(cases, root):
    files = ["linked/light_kernel.cu", root / "tests/cuda/programs/linked/heavy_function.cu", "-rdc=true"]
    (advice,) = cases(*files).assert_blamed("heavy_callee", "invalid-launch")["help"]
    assert advice.endswith("-maxrregcount=64 does")
    cases(*files, "-maxrregcount=64").assert_passes("heavy_callee")


@pytest.mark.parametrize("code", ["compute_80,sm_80", "compute_80"])
def test_registers_limit_a_cooperative_grid(cases, code):
    cases("registers.cu", f"-code={code}").assert_blamed("too_many_to_cooperate", "invalid-launch")


def test_launch_bounds_do_not_hide_a_cooperative_grids_registers(cases, tmp_path):
    program = cases("registers.cu", "-code=compute_80")
    program.assert_blamed("bounded_cooperation", "invalid-launch")
    (tmp_path / "ptxas").symlink_to("/bin/false")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    run = program.run("bounded_cooperation", env=env)
    assert (run.verdict, run.findings) == ("incomplete", [])
    assert "cooperative grid of 432 blocks" in run.report["unchecked"][0]["reason"]
    program.assert_passes("bounded_cooperation", "fixed", env=env)


def test_the_linker_takes_a_limit_with_each_input(cases, nvcc_path, root, tmp_path):
    ptx = tmp_path / "registers.ptx"
    source = root / "tests/cuda/programs/registers.cu"
    subprocess.run([nvcc_path, "-std=c++17", "-arch=compute_80", "-ptx", source, "-o", ptx], check=True)
    cases("linked/with_limit.cu", "-lcuda").assert_found(
        "limit_of_an_input", "invalid-launch", env={"PTX": ptx}
    )
