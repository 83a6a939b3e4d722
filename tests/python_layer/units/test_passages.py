import gzip
import json

import numpy as np
import pytest
from cuwhy.provenance.sources import passages

IDS = np.random.default_rng(0).integers(0, 30000, 600)


def find(path, ids=IDS, at=300):
    match, is_source, _ = passages.find(ids, at, [str(path)])
    assert is_source == (match is not None)
    return match


@pytest.mark.parametrize("dtype", ["uint16", "int32", "int64"])
def test_every_place_in_a_raw_file_of_many_chunks(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(passages, "CHUNK_BYTES", 400)
    path = tmp_path / "ids.bin"
    path.write_bytes(IDS.astype(dtype).tobytes() + b"\n")
    for at in [*range(0, 600, 25), *range(24, 600, 25)]:
        match = find(path, at=at)
        assert (match.element, match.dtype) == ((at,), dtype)


def test_a_file_that_the_program_read_with_the_wrong_type(tmp_path):
    stored = (IDS + 33000).astype("uint16")
    stored.tofile(tmp_path / "ids.bin")
    assert find(tmp_path / "ids.bin", stored.view("int16")).dtype == "int16"
    assert find(tmp_path / "ids.bin", stored.view("int32"), 7).dtype == "int32"


@pytest.mark.parametrize(
    ("array", "element"),
    [(IDS.reshape(20, 30).astype(">u4"), (10, 1)), (IDS.reshape(20, 30).T, (1, 10))],
)
def test_arrays_in_other_orders(tmp_path, array, element):
    np.save(tmp_path / "ids.npy", array)
    assert find(tmp_path / "ids.npy", at=301).element == element


@pytest.mark.parametrize(("name", "opener"), [("ids.jsonl", open), ("ids.jsonl.gz", gzip.open)])
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_json_lines_as_people_save_them(tmp_path, name, opener, encoding, newline):
    with opener(tmp_path / name, "wt", encoding=encoding, newline=newline) as file:
        for row in IDS.reshape(20, 30).tolist():
            print(json.dumps({"ids": row, "labels": row, "tags": ["a", None]}) + "\n", file=file)
    match = find(tmp_path / name)
    assert (match.line, match.columns) == (21, ("ids", "labels"))


@pytest.mark.parametrize("vocabulary", [3, 8, 100])
def test_neighbours_that_agree_by_chance_do_not_count(tmp_path, vocabulary):
    random = np.random.default_rng(vocabulary)
    stored = random.integers(0, vocabulary, 200_000)
    stored.astype("uint16").tofile(tmp_path / "ids.bin")
    assert [find(tmp_path / "ids.bin", random.integers(0, vocabulary, 600)) for _ in range(30)] == [None] * 30
    assert find(tmp_path / "ids.bin", stored[5000:5600]).element == (5300,)


@pytest.mark.parametrize("stored", [np.arange(600), np.tile(IDS, 2)], ids=["positions", "twice"])
def test_no_place_is_named_if_it_proves_nothing(tmp_path, stored):
    np.save(tmp_path / "ids.npy", stored)
    assert find(tmp_path / "ids.npy", stored) is None


def test_damaged_files_are_passed_over(tmp_path):
    np.save(tmp_path / "ids.npy", IDS)
    damaged = {
        "empty.bin": b"",
        "cut.npy": (tmp_path / "ids.npy").read_bytes()[:999],
        "text.npy": b"text",
        "broken.jsonl": b"[%d, " % IDS[300],
        "text.parquet": b"text",
    }
    for name, contents in damaged.items():
        (tmp_path / name).write_bytes(contents)
    paths = [str(tmp_path / name) for name in ["gone.bin", *damaged, "ids.npy"]]
    assert passages.find(IDS, 300, paths).match.path == paths[-1]


@pytest.mark.parametrize(
    ("rest", "is_source"), [(IDS[:50], False), ([50256] + [0] * 50, True)], ids=["other_text", "padding"]
)
def test_boilerplate_on_one_side_is_only_a_likeness(tmp_path, rest, is_source):
    np.save(tmp_path / "ids.npy", IDS)
    found = passages.find(np.concatenate([IDS[200:302], rest]), 100, [str(tmp_path / "ids.npy")])
    assert (found.match.element, found.match.after, found.is_source) == ((300,), 1, is_source)


def test_so_is_boilerplate_on_both_sides(tmp_path):
    np.save(tmp_path / "ids.npy", IDS)
    found = passages.find(np.concatenate([IDS[250:350], IDS[:156]]), 50, [str(tmp_path / "ids.npy")])
    assert (found.match.element, found.is_source) == ((300,), False)


def test_a_search_that_runs_out_of_time_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(passages, "MOST_SECONDS", 0)
    np.save(tmp_path / "ids.npy", IDS)
    assert passages.find(IDS, 300, [str(tmp_path / "ids.npy")]) == (None, False, True)
