"""A launch belongs to the batch that it works on, however far the program has read ahead."""

from pathlib import Path

import pytest
from bundle_format import unpack

PROGRAMS = Path(__file__).parent / "programs"


def saved_samples(finding):
    return [batch["samples"] for batch in unpack(finding["bundle"]["path"])[0]["batches"]]


@pytest.mark.parametrize(
    ("order", "fault"),
    [
        ("copied_in_groups", "kernel"),
        pytest.param("copied_in_groups", "label", marks=pytest.mark.slow),
        pytest.param("copied_at_use", "kernel", marks=pytest.mark.slow),
        pytest.param("prefetched", "kernel", marks=pytest.mark.slow),
    ],
)
def test_the_batch_that_was_used_is_named_and_saved(recorded, torch_python, order, fault):
    command = [torch_python("torch-2.10"), PROGRAMS / "reading_ahead.py", order, fault]
    (finding,) = recorded(*command, options=["--without", "rules"] if fault == "kernel" else []).findings
    assert "step 6 had loaded samples 20, 21, 22, 23 of `TensorDataset`" in finding["notes"]
    assert saved_samples(finding)[0] == [20, 21, 22, 23]
    if fault == "label":
        (evidence,) = finding["causes"][0]["evidence"]
        assert (evidence["sample"], Path(*evidence["files"]).name, evidence["line"]) == (
            "21",
            "labels.csv",
            23,
        )


@pytest.mark.slow
def test_trainer_with_accumulation(recorded, torch_python, marked, place, tmp_path):
    command = [torch_python("libraries"), PROGRAMS / "with_trainer.py", tmp_path]
    (finding,) = recorded(*command).findings
    (evidence,) = finding["causes"][0]["evidence"]
    assert (evidence["tensor"], evidence["value"], evidence["sample"]) == ("batch['labels']", "41", "13")
    assert (evidence["index"][1], place(finding)) == (5, marked("with_trainer.py", "trainer"))
    assert 13 in saved_samples(finding)[0]
    recorded(*command, "fixed").assert_clean()
