"""`cuwhy run --batch` in programs that could take the batch for the wrong data set, or skip it."""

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


@pytest.mark.slow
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


@pytest.fixture(scope="module")
def resumed(recorded, cuwhy_run, torch_python):
    """Feeds the recorded batch to the program with repaired data."""
    program = PROGRAM.with_name("resumed.py")
    bundle = recorded(torch_python("torch-2.10"), program, "plain", "6").first["bundle"]["path"]
    return lambda *arguments: cuwhy_run(
        torch_python("torch-release"), program, *arguments, "fixed", options=["--batch", bundle]
    )


@pytest.mark.parametrize(
    ("how", "step"),
    [
        ("plain", "1"),
        ("plain", "10"),
        ("copies_first", "6"),
        ("copies_first", "11"),
        ("counts_first", "6"),
        ("preloads", "0"),
        ("at_times", "0"),
    ],
)
def test_a_job_that_skips_its_first_batches_still_gets_the_recorded_one(resumed, how, step):
    (evidence,) = resumed(how, step).first["causes"][0]["evidence"]
    assert (evidence["value"], evidence["sample"]) == ("9", "11")


@pytest.mark.parametrize("how", ["plain", "counts_first"])
def test_a_job_that_skips_all_fed_batches_is_not_clean(resumed, how):
    run = resumed(how, "12")
    assert (run.status, run.verdict) == (125, "incomplete")
    assert "let go of the recorded batch" in run.stderr


def test_the_batches_that_were_replaced_are_named_as_unchecked(resumed):
    assert "some of the program's own batches" in [
        each["name"] for each in resumed("plain", "0").report["unchecked"]
    ]


def test_a_run_that_ends_before_the_recorded_step_is_not_clean(resumed):
    run = resumed("at_times", "0", "stops")
    assert (run.status, run.verdict) == (125, "incomplete")
    assert "the program ended before step 12" in run.report["unchecked"][0]["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["catches"]])
def test_a_sample_keeps_its_row_when_this_run_has_another_order(
    recorded, cuwhy_run, torch_python, tmp_path, more
):
    program = [torch_python("torch-2.10"), PROGRAM.with_name("shuffled_rows.py")]
    first = recorded(*program, "1", *more, cwd=tmp_path)
    options = ["--batch", first.first["bundle"]["path"]]
    same, other = (cuwhy_run(*program, seed, *more, options=options, cwd=tmp_path) for seed in "12")
    assert [run.first["causes"][0]["evidence"][0]["line"] for run in (first, same, other)] == [9, 9, 9]
    assert ["the recording's sample" in run.stderr for run in (same, other)] == [False, True]


@pytest.mark.slow
def test_only_the_recorded_rank_is_fed(recorded, cuwhy_run, torch_python):
    python, program = torch_python("torch-2.10"), PROGRAM.with_name("own_tables.py")
    launcher = [python, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", program]
    options = ["--batch", recorded(*command).first["bundle"]["path"]]
    assert [each["rank"] for each in cuwhy_run(*command, options=options).findings] == [1]
    assert cuwhy_run(*command, "fixed", options=options).verdict == "clean"
    assert cuwhy_run(python, program, options=options).first["causes"][0]["evidence"][0]["value"] == "15"


@pytest.mark.slow
def test_a_failure_after_a_batch_of_another_size_is_not_laid_on_the_program(
    recorded, cuwhy_run, torch_python
):
    command = [torch_python("torch-2.10"), PROGRAM.with_name("carried_state.py")]
    run = cuwhy_run(*command, options=["--batch", recorded(*command).first["bundle"]["path"]])
    assert (run.verdict, "a recorded batch of size 2 replaced" in run.stderr) == ("incomplete", True)
