"""The examples of docs/case-studies.md, on the libraries that their users had."""

import re
from pathlib import Path

import pytest

TWO_GPUS = ["--gpus", "2"]
MMSEG = ["mmseg-0.21", pytest.param("mmseg-1.2", marks=[pytest.mark.slow, pytest.mark.crashes])]


def not_in_ci(test):
    return pytest.mark.slow(pytest.mark.crashes(test))


def evidence_of(finding):
    evidence = finding["causes"][0]["evidence"][0]
    return evidence["value"], evidence["sample"], [Path(file).name for file in evidence["files"]]


@pytest.mark.parametrize("environment", MMSEG)
def test_mmseg_names_the_mask_and_its_pixel(cuwhy_run, torch_python, examples, masks, environment):
    run = cuwhy_run(torch_python(environment), examples / "mmseg/train_dnl.py", cwd=masks / "faulty")
    assert (run.status, run.first["causes"][0]["id"]) == (66, "label-out-of-range")
    assert evidence_of(run.first) == ("37", "2", ["2.png"])
    notes = " ".join(run.first["notes"])
    assert "holds 38 at row 17, column 21, and in 5 more places; `reduce_zero_label` made that 37" in notes
    assert "drops class 0" in notes


@pytest.mark.parametrize("environment", MMSEG)
def test_mmseg_trains_on_good_masks(cuwhy_run, torch_python, examples, masks, environment):
    run = cuwhy_run(torch_python(environment), examples / "mmseg/train_dnl.py", cwd=masks / "fixed")
    run.assert_clean()
    assert run.findings == []
    assert re.search(r"\[2/2\].* loss: \d", run.stdout + run.stderr)


@not_in_ci
def test_minkowski_agrees_with_its_cpu_backend(cuwhy_run, torch_python, examples):
    run = cuwhy_run(torch_python("minkowski"), examples / "minkowski/interpolate.py")
    run.assert_clean()
    assert (run.findings, "agree with the CPU's" in run.stdout) == ([], True)
    assert run.report["coverage"]["library_calls"] > 0


@not_in_ci
def test_minkowski_with_the_size_fault(cuwhy_run, torch_python, examples, blamed_source, inspect):
    run = cuwhy_run(
        torch_python("minkowski"), examples / "minkowski/interpolate.py", env={"MINKOWSKI_SIZE_FAULT": 1}
    )
    cause = run.first["causes"][0]
    assert (run.status, run.first["code"], cause["id"]) == (66, "absurd-allocation", "corrupt-size")
    assert re.search("is 8 x .*an address on this thread's stack", cause["message"])
    assert "features_at_coordinates" in blamed_source(run.first)

    _, findings, _ = inspect("triage", stdin=run.stderr.partition("error[absurd-allocation]")[0])
    assert re.search("8 x .*stack", findings[0]["causes"][0]["message"])


@pytest.fixture
def monai(cuwhy_run, torch_python, examples):
    script = examples / "monai/segment_volumes.py"
    return lambda *arguments: cuwhy_run(
        torch_python("monai"), script, *arguments, options=TWO_GPUS, timeout=1800
    )


@not_in_ci
def test_monai_is_clean_but_for_cudnn(monai):
    run = monai()
    run.assert_clean()
    assert (run.findings, run.report["coverage"]["processes"]) == ([], 2)
    assert "not checked: cuDNN" in run.stderr


@not_in_ci
def test_monai_at_full_size_warns_of_the_two_dilated_layers(monai):
    run = monai("--validate-only", "--window", "128")
    run.assert_clean()
    (warning,) = run.findings
    assert (warning["severity"], warning["count"]) == ("warning", 2)
    assert warning["causes"][0]["evidence"][0]["value"] == str(16 * 5**3 * 128**3)


@not_in_ci
def test_monai_traces_one_ranks_label(monai):
    run = monai("--bad-label")
    assert evidence_of(run.first) == ("3", "3", ["train_label_3.nii.gz"])
    assert "train_label_3.nii.gz holds 3 at [2, 5, 7]" in run.first["notes"]
    assert f"rank {run.first['rank']} failed first" in run.stderr


@pytest.fixture
def detectron2(cuwhy_run, torch_python, examples):
    script = examples / "detectron2/train_mask_rcnn.py"
    return lambda *arguments: cuwhy_run(torch_python("detectron2"), script, *arguments, options=TWO_GPUS)


@not_in_ci
def test_detectron2_trains_on_two_gpus(detectron2):
    run = detectron2("fixed")
    run.assert_clean()
    assert (run.findings, run.report["coverage"]["processes"]) == ([], 2)
    assert re.search(r"iter: 1 +total_loss: \d.*loss_mask: \d", run.stdout)


@not_in_ci
def test_detectron2_traces_a_category_to_its_annotation(detectron2):
    finding = detectron2().first
    assert evidence_of(finding) == ("4", "with image id 5", ["instances.json"])
    assert "annotation 111 of 5.png has `category_id` 50 (kite)" in " ".join(finding["notes"])
    assert [help.partition(",")[0] for help in finding["help"]] == [
        "give the model all 5 of the file's categories"
    ]


@not_in_ci
def test_a_scan_of_mmseg_names_the_mask(cuwhy_run, torch_python, examples, masks):
    job = torch_python("mmseg-1.2"), examples / "mmseg/train_dnl.py"
    assert evidence_of(cuwhy_run(*job, cwd=masks / "faulty", mode="scan").first) == ("37", "2", ["2.png"])
    cuwhy_run(*job, cwd=masks / "fixed", mode="scan").assert_clean()


@not_in_ci
def test_a_scan_of_detectron2_names_the_annotation(cuwhy_run, torch_python, examples):
    job = torch_python("detectron2"), examples / "detectron2/train_mask_rcnn.py"
    value, _, files = evidence_of(cuwhy_run(*job, options=TWO_GPUS, mode="scan").first)
    assert (value, files) == ("4", ["instances.json"])
    cuwhy_run(*job, "fixed", options=TWO_GPUS, mode="scan").assert_clean()
