from pathlib import Path

import pytest

OFFLINE = (("HF_HUB_OFFLINE", "1"), ("HF_HUB_DISABLE_TELEMETRY", "1"), ("USE_HUB_KERNELS", "NO"))


@pytest.mark.parametrize("job", ["fused_loss", "fused_linear_loss", "quantized_layer", "trainer"])
def test_a_bad_label_is_found(torch_run, job):
    run = torch_run("libraries", "auto", "library_jobs.py", env=OFFLINE)
    (finding,) = (each for each in run.findings if each["location"]["function"] == job)
    cause = finding["causes"][0]
    assert (cause["id"], cause["evidence"][0]["value"]) == ("label-out-of-range", "11")


def test_the_twins_are_silent_and_the_libraries_own_kernels_ran(torch_run, outcomes_of):
    run = torch_run("libraries", "auto", "library_jobs.py", "fixed", env=OFFLINE)
    assert set(outcomes_of(run).values()) == {None}, run.stdout
    run.assert_clean()
    # bitsandbytes is compiled separately, and its PTX is linked here.
    assert [entry for entry in run.report["unchecked"] if not entry["name"].startswith("aten::")] == []


def test_a_librarys_operator_without_ptx_runs_its_cpu_implementation(torch_run, nvcc):
    flags = ["-shared", "-Xcompiler=-fPIC", "-code=sm_80"]
    library = nvcc(Path(__file__).parent / "programs/doubling.cu", *flags)
    run = torch_run("torch-release", "auto", "operator_without_ptx.py", library)
    run.assert_clean()
    assert run.stdout == "[2.0, 4.0]\n"
    assert "doubling::twice" in {entry["name"] for entry in run.report["unchecked"]}
