"""A sample that is only in the bad value's place, or equal to it by chance, is not blamed."""

from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs/false_leads.py"

pytestmark = pytest.mark.slow


def evidence_of(run):
    return run.first["causes"][0]["evidence"][0]


@pytest.fixture(params=["record", "run"])
def start(request, recorded, cuwhy_run, torch_python):
    command = recorded if request.param == "record" else cuwhy_run
    return lambda *arguments: command(torch_python("torch-2.10"), PROGRAM, *arguments)


@pytest.mark.parametrize(
    "case", ["flipped", "rotated", "flipped_if_even", "flipped_and_given_twice", "in_a_global"]
)
def test_a_label_that_is_moved_or_held_elsewhere_keeps_its_row(start, case):
    evidence = evidence_of(start(case))
    assert (evidence["sample"], evidence["line"], evidence["column"]) == ("21", 23, "label")


def test_so_does_one_in_a_batch_of_two(start):
    evidence = evidence_of(start("reversed_in_pairs"))
    assert (evidence["sample"], evidence["line"]) == ("21", 23)


def test_a_collator_that_reverses_by_a_slice_names_no_innocent_sample(start):
    assert evidence_of(start("reversed_without_a_table")).get("sample", "21") == "21"


def test_a_large_batch_is_not_edited_twice_when_it_is_fed(recorded, cuwhy_run, torch_python):
    command = (torch_python("torch-2.10"), PROGRAM, "edited_in_place")
    options = ["--batch", recorded(*command).first["bundle"]["path"]]
    evidence = evidence_of(cuwhy_run(*command, options=options))
    assert (evidence["value"], evidence["index"]) == ("8", [1, 3, 7])
    repaired = cuwhy_run(*command, "fixed", options=options)
    assert (repaired.findings, repaired.verdict) == ([], "incomplete") and "loaded again" in repaired.stderr


def test_a_second_edit_that_hides_the_fault_is_not_clean(recorded, cuwhy_run, torch_python):
    command = (torch_python("torch-2.10"), PROGRAM, "edited_in_few_places")
    run = cuwhy_run(*command, options=["--batch", recorded(*command).first["bundle"]["path"]])
    assert run.verdict == "incomplete" and "edits it in place" in run.report["unchecked"][0]["reason"]


def test_a_range_is_not_taken_for_the_samples_numbers(start):
    evidence = evidence_of(start("counted"))
    assert evidence["value"] == "20" and "sample" not in evidence and "batch" not in evidence["tensor"]


def test_a_range_in_a_batchs_old_memory_is_doubted(recorded, torch_python):
    assert "they only count up" in recorded(torch_python("torch-2.10"), PROGRAM, "counted", "freed").stderr


def test_a_fed_run_that_meets_the_fault_has_no_doubt_left(recorded, cuwhy_run, torch_python):
    command = (torch_python("torch-2.10"), PROGRAM, "counted")
    run = cuwhy_run(*command, options=["--batch", recorded(*command).first["bundle"]["path"]])
    assert evidence_of(run)["value"] == "20" and "without `--batch`" not in run.stderr


def test_a_tables_entry_is_not_taken_for_the_index_that_it_equals(start):
    run = start("looked_up")
    assert evidence_of(run)["value"] == "4" and "outputs" not in " ".join(run.first.get("help", []))


@pytest.mark.parametrize("environment", ["torch-release", "torch-2.10"])
def test_a_value_is_followed_past_a_fill_of_its_neighbours(cuwhy_run, torch_python, environment):
    assert evidence_of(cuwhy_run(torch_python(environment), PROGRAM, "shifted"))["sample"] == "5"


def test_a_decoders_position_is_not_only_told_to_grow_its_table(start):
    assert "generate fewer tokens" in start("decoded").first["help"][0]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_gathered_label_is_shown_on_the_rank_that_loaded_it(recorded, cuwhy_run, torch_python, is_recorded):
    launcher = [
        torch_python("torch-2.10"),
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = [*launcher, "--nproc-per-node=2", PROGRAM, "gathered"]
    run = recorded(*command, machine=["--gpus", "2"]) if is_recorded else cuwhy_run(*command)
    assert (run.first["rank"], evidence_of(run)["sample"]) == (1, "21")


@pytest.mark.parametrize("case", ["flipped", "counted", "looked_up", "shifted", "decoded"])
def test_the_twins_are_silent(start, case):
    start(case, "fixed").assert_clean()
