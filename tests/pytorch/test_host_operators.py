import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

RULES = Path(__file__).parent / "programs/cuda_rules.py"
CASES = [
    node.name
    for node in ast.parse(RULES.read_text()).body
    if isinstance(node, ast.FunctionDef) and node.decorator_list
]
MACHINE = ("--gpus", "2", "--gpu-memory", "1G")
SETUPS = [("torch-release", "auto"), ("torch-2.10", "host")]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("environment", "ops"), SETUPS)
def test_operators_keep_cudas_rules(torch_run, outcomes_of, environment, ops, case):
    failure = outcomes_of(torch_run(environment, ops, "cuda_rules.py", options=MACHINE))[case]
    assert failure is None, failure


@pytest.mark.parametrize(("environment", "ops"), SETUPS)
def test_nothing_is_launched_and_refusals_are_only_notes(torch_run, environment, ops):
    run = torch_run(environment, ops, "cuda_rules.py", options=MACHINE)
    run.assert_clean()
    assert run.report["coverage"].get("launches", 0) == 0
    assert {finding["severity"] for finding in run.findings} == {"note"}
    assert {"cuDNN", "aten::convolution"} <= {entry["name"] for entry in run.report["unchecked"]}


@pytest.mark.parametrize(("environment", "ops"), [("torch-release", "auto"), ("torch-2.10", "kernels")])
def test_host_operators_are_judged_as_kernels_are(torch_run, outcomes_of, environment, ops):
    run = torch_run(environment, ops, "dry_calls.py", options=("--gpu-memory", "1G"))
    assert {case: failure for case, failure in outcomes_of(run).items() if failure} == {}
    run.assert_clean()


def test_refusals_are_explained_and_dry_launches_are_not_counted(torch_run):
    run = torch_run("torch-release", "auto", "dry_calls.py", options=("--gpu-memory", "1G"))
    causes = {each["location"]["function"]: each["causes"][0] for each in run.findings}
    assert "65536" in causes.pop("launch_limits")["message"]
    assert "`max` is on cpu" in causes.pop("scalars_on_the_cpu")["message"]
    assert (causes, run.report["coverage"].get("launches", 0)) == ({}, 0)


def test_what_the_cpu_cannot_compute_is_named_with_advice_for_a_pip_user(torch_run):
    run = torch_run("torch-release", "auto", "beyond_the_cpu.py")
    refused, without_ptx = (entry for entry in run.report["unchecked"] if not entry["executed"])
    assert (run.stdout, run.verdict) == ("[1]\n", "incomplete")
    assert "jagged" in refused["name"] and "CUDA would launch" in refused["reason"]
    assert "no PTX" in without_ptx["reason"] and "conda-forge" in without_ptx["help"]


def test_a_seeded_sample_of_opinfo_is_refused_as_by_the_kernels(root, cuwhy_path, torch_python):
    options = ["--python", torch_python("torch-2.10"), "--cuwhy", cuwhy_path, "--operators", "40"]
    comparison = subprocess.run(
        [sys.executable, root / "tools/opinfo/refusals.py", *options], capture_output=True, text=True
    )
    assert comparison.returncode == 0, comparison.stdout + comparison.stderr
    assert int(comparison.stdout.split()[-1]) > 100


def test_a_seeded_sample_of_opinfo_agrees_with_the_cpu(root, cuwhy_path, torch_python, tmp_path):
    results = tmp_path / "results.jsonl"
    options = ["--python", torch_python("torch-release"), "--cuwhy", cuwhy_path, "--operators", "120"]
    command = [
        sys.executable,
        root / "tools/opinfo/compare.py",
        results,
        *options,
        "--thorough",
        "--no-launch",
    ]
    comparison = subprocess.run(command, capture_output=True, text=True)
    assert comparison.returncode == 0, comparison.stdout + comparison.stderr
    entries = map(json.loads, results.read_text().splitlines())
    assert len({entry["operator"] for entry in entries if entry["outcome"] == "agrees"}) >= 115
