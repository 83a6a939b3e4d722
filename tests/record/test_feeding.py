"""`cuwhy run --batch` in a program with two data sets of one class."""

from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs/two_tasks.py"


@pytest.fixture
def fed(recorded, cuwhy_run, torch_python, tmp_path):
    """Records the faulty program, and feeds its batch to the one with repaired data."""

    def run(kind):
        command = [torch_python("torch-2.10"), PROGRAM, kind]
        bundle = recorded(*command, cwd=tmp_path).first["bundle"]["path"]
        return cuwhy_run(*command, "fixed", options=["--batch", bundle], cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    "kind",
    ["files", "stream", "arrays", "lists", "in_one_loop", "one_object", "samplers", "collators", "peek"],
)
def test_the_batch_goes_to_its_own_data_set(fed, kind):
    finding = fed(kind).first
    (evidence,) = finding["causes"][0]["evidence"]
    assert (evidence["value"], finding["causes"][0]["message"].split()[-1]) == ("10", "9")
    assert evidence.get("sample") == (None if kind == "arrays" else "13")
    notes = " ".join(finding.get("notes", []))
    has_file = kind not in ("stream", "arrays", "lists")
    assert ("many13.npy holds 7" in notes, "changed since the recording" in notes) == (has_file, has_file)


def test_the_batch_of_a_later_epochs_data_set_is_fed_at_once_and_that_is_said(fed):
    run = fed("epochs")
    assert [each["name"] for each in run.report["unchecked"]] == ["which data set the recorded batch is for"]
    assert run.first["causes"][0]["evidence"][0]["value"] == "10"
