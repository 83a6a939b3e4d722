"""`cuwhy scan` finds late samples, and keeps correct programs on their path."""

import subprocess
import sys
from pathlib import Path

import pytest


def bad_samples(run):
    """For each function that has a finding, its samples and their values."""
    return {
        finding["location"]["function"]: {
            each.get("sample"): each["value"] for each in finding["causes"][0]["evidence"]
        }
        for finding in run.findings
    }


def test_every_bad_sample_of_every_loop_is_named(scan):
    run = scan("loops.py")
    assert bad_samples(run) == {
        "scaled_and_accumulated": {"1500": "5", "1700": "7", "1900": "5"},
        "in_validation_with_early_stopping": {"1234": "9"},
        "streamed": {"1800": "6"},
        "drawn_with_replacement": {"5": "11"},
        "counted_by_hand": {"70": "12"},
        "in_pairs": {"90": "13"},
        "without_a_loader": {None: "8"},
    }, run.stderr
    assert (run.status, "3 of this data set's 2000 samples have such a value" in run.first["notes"]) == (
        66,
        True,
    )


def test_correct_loops_finish_and_the_model_sees_few_batches(scan):
    run = scan("loops.py", "fixed")
    run.assert_clean()
    coverage = run.report["coverage"]
    assert coverage["batches"] in range(250 + 125 + 82 + 250, 750)
    assert coverage["batches_run"] < 130
    assert "cannot find NaNs" in run.stderr


def test_frameworks_reach_their_validation_data(scan):
    run = scan("frameworks.py")
    assert bad_samples(run) == {
        "trainer": {"55": "64"},
        "validation_step": {"777": "4"},
        "graphs": {"100": "128"},
    }, run.stderr
    evidence = run.first["causes"][0]["evidence"][0]
    assert (Path(evidence["files"][0]).name, evidence["line"]) == ("rows.jsonl", 556)


@pytest.mark.slow
def test_frameworks_twins_are_silent(scan):
    scan("frameworks.py", "fixed").assert_clean()


def test_ranks_stay_in_step_and_hold_no_weights(scan):
    run = scan("ranks.py", options=("--gpus", "2"))
    assert [each["sample"] for each in run.first["causes"][0]["evidence"]] == ["701", "602"], run.stderr
    assert run.report["program"]["exit_status"] == 0
    # Weights, gradients and Adam's state would take 2 GiB.
    assert [int(line) < 1 << 20 for line in run.stdout.split()] == [True, True]


def test_a_rank_outlives_the_one_with_the_store(scan):
    run = scan("slow_rank.py", options=("--gpus", "2"))
    assert (run.status, run.verdict, run.stdout) == (0, "clean", "10\n"), run.stderr


def test_an_endless_data_set_stops_at_its_bound(scan):
    run = scan("endless.py", options=("--most-batches", "500"))
    assert (run.status, run.report["coverage"]["batches"]) == (0, 500)
    assert "the scan stopped after 500 batches" in str(run.report["unchecked"])


def test_the_example_of_a_large_model(cuwhy_run, torch_python, root, tmp_path):
    subprocess.run([sys.executable, root / "examples/llm/make_rows.py", tmp_path, "800"], check=True)
    job = torch_python("torch-release"), root / "examples/llm/fine_tune.py", tmp_path / "faulty.jsonl"
    run = cuwhy_run(*job, options=["--gpu-memory", "80GiB"], mode="scan")
    (finding,) = run.findings
    (evidence,) = finding["causes"][0]["evidence"]
    assert (evidence["value"], evidence["line"], evidence["column"]) == ("32000", 701, "input_ids")


def test_a_program_that_counts_on_its_steps_is_scanned_again_in_full(scan):
    run = scan("steps.py")
    run.assert_clean()
    assert "trying again with all of them" in run.stderr


def test_a_programs_own_exception_comes_with_its_batch(scan):
    run = scan("steps.py", "empty-box")
    assert (run.verdict, run.status) == ("incomplete", 1)
    assert "failed after it had loaded samples 50 and 51" in run.stderr


def test_a_failure_names_its_batch_although_the_program_reads_ahead(scan):
    run = scan("long_row.py", "shape")
    assert (run.verdict, "loaded samples 40, 41, 42, 43" in run.stderr) == ("incomplete", True), run.stderr
    assert "no errors of data, shapes" not in run.stderr


def test_positions_that_are_counted_without_a_mask_lead_to_the_long_sample(scan):
    finding = scan("long_row.py", "positions").first
    assert finding["causes"][0]["evidence"][0]["sample"] == "41"
    assert "32" in finding["help"][0]
    scan("long_row.py", "positions", "fixed").assert_clean()
