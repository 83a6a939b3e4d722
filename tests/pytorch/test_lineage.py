"""A bad value is followed back to the line that made it, or to its row in a file."""

import json
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "programs/sources.py").read_text().splitlines()
OFFLINE = (("HF_HUB_OFFLINE", "1"), ("HF_HUB_DISABLE_TELEMETRY", "1"), ("HF_HOME", "hub"))


def evidence_of(finding):
    return finding["causes"][0]["evidence"][0]


def place_of(evidence):
    return [Path(evidence["files"][0]).name, evidence.get("line")] if "files" in evidence else None


@pytest.mark.parametrize(("environment", "trials"), [("torch-release", 120), ("torch-2.10", 40)])
def test_through_random_operators_and_data_sets_the_planted_row_is_named(torch_run, environment, trials):
    run = torch_run(environment, "auto", "lineage.py", str(trials))
    named = {evidence_of(each)["value"]: place_of(evidence_of(each)) for each in run.findings}
    assert named == json.loads(run.stdout), run.stderr[-2000:]


@pytest.fixture
def finding_in(torch_run):
    def find(case):
        run = torch_run("libraries", "auto", "sources.py", env=OFFLINE)
        found = [each for each in run.findings if each["location"]["function"] == case]
        assert len(found) == 1, run.stdout
        return found[0], evidence_of(found[0]), " ".join(found[0].get("notes", []) + found[0].get("help", []))

    return find


def marked_line(case):
    return next(number for number, line in enumerate(SOURCE, 1) if line.endswith("# " + case))


@pytest.mark.parametrize(
    ("case", "file"), [("mapped_filtered_and_split", "reviews.csv"), ("streamed", "stream.csv")]
)
def test_a_label_of_a_hugging_face_data_set_has_its_line(finding_in, case, file):
    _, evidence, words = finding_in(case)
    assert (place_of(evidence), evidence["column"]) == ([file, 39], "label")
    assert "label=3" in words
    assert "correct it, or drop the row" in words


@pytest.mark.parametrize(
    ("case", "place"),
    [
        ("packed", ["texts.jsonl", 12]),
        ("too_long", ["long.jsonl", 7]),
        ("from_a_missing_measurement", ["sizes.csv", 19]),
        ("shuffled_within_classes", None),
    ],
)
def test_a_row_is_named_only_if_it_is_sure(finding_in, case, place):
    assert place_of(finding_in(case)[1]) == place


def test_a_binary_table_has_rows(finding_in):
    _, evidence, _ = finding_in("from_parquet")
    assert (place_of(evidence), evidence["row"]) == (["reviews.parquet", None], 37)


def test_a_token_has_its_text_and_the_table_its_line(finding_in):
    _, evidence, words = finding_in("with_an_added_token")
    assert place_of(evidence) == ["chats.jsonl", 14]
    assert "30 is the added token `<tool>`" in words
    assert f"rows were set at sources.py:{marked_line('with_an_added_token')}" in words
    assert "resize_token_embeddings" in words


def test_a_shuffled_frames_row_is_found_by_its_other_columns(finding_in):
    _, evidence, words = finding_in("from_an_empty_cell")
    assert (place_of(evidence), evidence["column"]) == (["ratings.csv", 32], "item")
    assert "is empty, which became -1" in words


def test_a_class_has_its_folder(finding_in):
    _, evidence, words = finding_in("from_a_stray_folder")
    assert evidence["files"][0].endswith("dog/0.png")
    assert "remove `.ipynb_checkpoints`" in words


def test_padding_is_told_from_data(finding_in):
    _, _, words = finding_in("from_padding")
    assert "the collator added it as padding" in words
    assert "rows or more" not in words


@pytest.mark.parametrize(
    ("case", "sample"),
    [("sorted_by_its_collator", "1"), ("refilled_by_its_collator", "2"), ("in_joined_graphs", "5")],
)
def test_a_collator_may_move_and_renumber_samples(finding_in, case, sample):
    assert finding_in(case)[1]["sample"] == sample


@pytest.mark.parametrize(("case", "first"), [("from_a_coordinate", "1"), ("from_a_counter", "0")])
def test_a_computed_value_has_the_line_that_made_it(finding_in, case, first):
    finding, _, words = finding_in(case)
    assert marked_line(case) in [step["line"] for step in finding["trail"]]
    assert (finding["trail"][-1]["value"], len(finding["trail"]) <= 12) == (first, True)
    assert "count from 1" not in words


def test_the_twins_are_silent(torch_run, outcomes_of):
    run = torch_run("libraries", "auto", "sources.py", "fixed", env=OFFLINE)
    assert set(outcomes_of(run).values()) == {None}, run.stdout
    run.assert_clean()
    assert "cuDNN" not in run.stderr
