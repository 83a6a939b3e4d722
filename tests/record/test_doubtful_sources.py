"""Where a sample's number misleads, `record` and `run` name its true row, or say that they cannot."""

from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs/doubtful_sources.py"

pytestmark = pytest.mark.slow


def place_of(run):
    (evidence,) = run.first["causes"][0]["evidence"]
    files = [Path(each).name for each in evidence.get("files", [])]
    return files, {key: evidence[key] for key in ("line", "row", "column") if key in evidence}


@pytest.fixture(params=["record", "run"])
def start(request, recorded, cuwhy_run, torch_python):
    command = recorded if request.param == "record" else cuwhy_run
    return lambda *arguments: command(torch_python("torch-2.10"), PROGRAM, *arguments)


def test_a_column_that_holds_the_label_by_chance_is_not_blamed(start):
    run = start("labels_elsewhere")
    assert place_of(run) == (["table.csv"], {"line": 23})
    assert "comes from elsewhere" in run.stderr and "if 5 is a real class" in run.first["help"][0]


@pytest.mark.parametrize("kind", ["labels_elsewhere_in_pairs", "named_elsewhere"])
def test_nor_is_it_in_a_small_batch_or_for_a_sound_name(start, kind):
    assert place_of(start(kind)) == (["table.csv"], {"line": 23})


@pytest.mark.parametrize("kind", ["misspelt", "misspelt_alone"])
def test_a_misspelt_class_is_to_be_corrected_and_not_ignored(start, kind):
    run = start(kind)
    assert place_of(run) == (["table.csv"], {"line": 23, "column": "label"})
    assert "'cta' at line 23, which looks like 'cat'" in run.stderr and "ignore_index" not in run.stderr


def test_a_misspelt_class_that_shifts_the_others_is_named(start):
    run = start("misspelt_and_counted")
    assert "'Dog' at line 23, which looks like 'dog'" in run.stderr
    assert "if that is a misspelling" in run.first["help"][0] and "needs 6 outputs" in run.first["help"][1]


def test_a_misspelling_in_another_column_is_not_named(start):
    assert "looks like" not in start("misspelt_elsewhere").stderr


def test_the_row_of_a_sample_that_was_replaced_is_not_blamed(start):
    run = start("stands_in")
    assert place_of(run) == (["table.csv"], {})
    assert "own row, line 4, has 2 in `label`" in run.stderr and "such as line 23" in run.stderr


def test_a_row_that_only_its_label_tells_is_called_a_guess(start):
    run = start("rare_label")
    files, place = place_of(run)
    assert (files, place["line"], run.stderr.count("that row is a guess")) == (["table.csv"], 23, 1)
    assert "no other row of that file" not in run.stderr


def test_a_row_is_not_guessed_if_the_program_maps_its_labels(start):
    assert place_of(start("mapped_label")) == ([], {})


def test_a_shuffled_streams_row_is_found_by_its_features(start):
    assert place_of(start("json_lines")) == (["shard-1.jsonl"], {"line": 6, "column": "target"})
    assert place_of(start("csv")) == (["shard.csv"], {"line": 23, "column": "target"})


@pytest.mark.parametrize("kind", ["parquet", "parquet_in_order"])
def test_a_file_that_arrow_opens_is_searched(recorded, cuwhy_run, torch_python, kind):
    for start in (recorded, cuwhy_run):
        run = start(torch_python("libraries"), PROGRAM, kind)
        assert place_of(run) == (["shard.parquet"], {"row": 21, "column": "target"})


def test_a_streams_sample_is_named_by_its_key_and_no_command_is_quoted(start):
    run = start("keys")
    assert "'image-21' as batch['__key__']" in run.stderr and "a stream has no numbers" in run.stderr
    assert "secret" not in " ".join(run.first["notes"])


def test_a_label_in_a_graph_has_its_sample(start):
    (evidence,) = start("graph").first["causes"][0]["evidence"]
    assert (evidence["value"], evidence["sample"]) == ("5", "21")


def test_feeding_a_batch_that_may_be_innocent_is_not_clean(recorded, cuwhy_run, torch_python):
    command = (torch_python("torch-2.10"), PROGRAM, "batched_again")
    run = cuwhy_run(*command, options=["--batch", recorded(*command).first["bundle"]["path"]])
    assert (run.verdict, run.status) == ("incomplete", 125)
    assert "run without `--batch`" in run.stderr


@pytest.mark.parametrize(
    "kind", ["stands_in", "misspelt", "misspelt_and_counted", "json_lines", "batched_again", "graph"]
)
def test_the_twins_are_silent(start, kind):
    start(kind, "fixed").assert_clean()
