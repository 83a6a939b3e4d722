"""The samples are version 1 as it was released. They are never made again."""

import gzip
import random
import struct

import pytest
from bundle_format import SAME_FAULT, SAMPLES, compress, framed, pack, unpack

SAMPLE = SAMPLES / "kernel_version_1.cuwhy"


def with_id(value):
    """The sample, with another value in the place of its bad id."""
    manifest, data = unpack(SAMPLE)
    return pack(manifest, data.replace(struct.pack("<3i", 2, 777, 3), struct.pack("<3i", 2, value, 3)))


def test_version_1_replays(replay):
    finding = replay(SAMPLE).finding
    assert (finding["code"], finding["access"]["offset"]) == ("out-of-bounds", str(4 * 777))
    assert (finding["threads"]["thread"], finding["location"]["line"]) == ([2, 0, 0], 5)
    (evidence,) = finding["causes"][0]["evidence"]
    assert (evidence["index"], evidence["value"]) == ([2], "777")


def test_an_old_bundles_proof_is_not_repeated(replay):
    finding = replay(SAMPLE).finding
    assert SAME_FAULT in finding["notes"]
    ranking = [(cause["id"], cause["confidence"]) for cause in finding["causes"]]
    assert ranking == [("index-out-of-range", "likely"), ("kernel-bug", "possible")]


def test_the_fault_is_found_anew(replay):
    finding = replay(with_id(12)).finding
    assert (finding["access"]["offset"], finding["causes"][0]["evidence"][0]["value"]) == ("48", "12")
    assert finding["notes"][-1].startswith("the saved run met another fault")


def test_the_cause_is_found_anew(replay):
    manifest, data = unpack(SAMPLE)
    manifest["finding"]["causes"][0]["evidence"][0]["value"] = "5"
    finding = replay(pack(manifest, data)).finding
    assert finding["causes"][0]["evidence"][0]["value"] == "777"
    assert SAME_FAULT not in finding["notes"]


def test_a_fault_that_does_not_come_back_is_not_clean(replay):
    result = replay(with_id(9))
    assert (result.status, result.report["verdict"], result.report["findings"]) == (125, "incomplete", [])
    assert "it did not happen again" in result.stderr


def test_a_bundle_cannot_quote_this_machines_files_or_drive_its_terminal(replay, tmp_path):
    (tmp_path / "private.txt").write_text("for no one's eyes\n")
    manifest, data = unpack(SAMPLE)
    manifest["finding"].update(location={"file": str(tmp_path / "private.txt"), "line": 1}, message="\x1b[2J")
    result = replay(pack(manifest, data), "--report", "report.md")
    shown = result.stderr + (tmp_path / "report.md").read_text()
    assert ("private.txt:1" in shown, "eyes" in shown, "\x1b" in shown) == (True, False, False)


DAMAGE = {
    "it is empty": lambda whole: b"",
    "cut short, within its header": lambda whole: whole[:20],
    "cut short: it has": lambda whole: whole[:-1],
    "1 extra byte after its end": lambda whole: whole + b"\n",
    "checksum is wrong": lambda whole: whole[:99] + bytes([whole[99] ^ 1]) + whole[100:],
    "changed as if it were text": lambda whole: whole.replace(b"\r\n", b"\n"),
    "it is an archive": gzip.compress,
    "not a cuwhy bundle": lambda whole: b'{"schema": 1}',
    "version 2, and this cuwhy reads version 1; use a newer": lambda whole: whole[:8] + b"\2" + whole[9:],
    "claims more than a bundle may hold": lambda whole: framed(whole[40:], 100, 1 << 40),
    # 64 GiB of zeros in 2 MB.
    "unpacks to more than": lambda whole: framed(compress(bytes(1 << 24)) * 4096, 100, 100),
    "unpacks to less than": lambda whole: framed(whole[40:], 100, 1 << 30),
    "cannot be unpacked": lambda whole: framed(b"no frame at all", 100, 100),
    "manifest is malformed": lambda whole: pack(b'{"kind": ', b""),
    "nests more than 32 deep": lambda whole: pack(b"[" * 10**6, b""),
    "more than 256 keys": lambda whole: pack({str(key): 0 for key in range(10**5)}, b""),
    "the kind `trace`, which this cuwhy does not know": lambda whole: pack({"kind": "trace"}, b""),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_damaged_file_is_refused(replay, reason):
    replay(DAMAGE[reason](SAMPLE.read_bytes())).assert_refused(reason)


def test_no_changed_byte_goes_unnoticed(replay):
    whole = SAMPLE.read_bytes()
    for place in [*range(40), *random.Random(1).sample(range(40, len(whole)), 20)]:
        replay(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]).assert_refused("cannot replay")


def test_what_is_no_file_is_refused(replay, tmp_path):
    replay(tmp_path).assert_refused("it is a folder")
    replay(tmp_path / "missing.cuwhy").assert_refused("No such file")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"grid": [0, 1, 1]}, "`grid` is 0, and must be a whole number from 1"),
        ({"block": [1024, 2, 1]}, "more than 1024 threads"),
        ({"device": -1}, "`device` is -1"),
        ({"kernel": "other"}, "no such kernel"),
        ({"ptx": {"offset": 1, "size": 1 << 30}}, "`size` is 1073741824"),
        ({"parameters": {"offset": 0, "size": 8}}, "its arguments are not the kernel's"),
        ({"variables": [{"name": "step", "address": "8"}]}, "a variable has no allocation"),
        ({"allocations": [{"address": "8", "size": 8, "kind": "device", "device": 0}]}, "can lie at 0x8"),
        ({"allocations": [{"address": "8", "size": 8, "kind": "pinned", "device": 0}] * 2}, "or two do"),
    ],
)
def test_an_impossible_launch_is_refused(replay, changes, reason):
    manifest, data = unpack(SAMPLE)
    manifest["launch"].update(changes)
    replay(pack(manifest, data)).assert_refused(reason)


@pytest.mark.parametrize(
    ("changes", "key"),
    [({"location": {"file": "a.cu", "line": 9e113}}, "line"), ({"threads": {"block": [0, 0.5, 0]}}, "block")],
)
def test_a_float_is_no_integer_of_a_finding(replay, changes, key):
    manifest, data = unpack(SAMPLE)
    manifest["finding"].update(changes)
    replay(pack(manifest, data)).assert_refused(f"`{key}` takes no fraction or exponent")


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places_in(value[key])


def test_no_value_in_a_manifest_crashes_the_reader(replay):
    chance = random.Random(2)
    odd_values = [None, -1, 0, 1, 2**31, 2**63, str(2**64 - 1), 0.5, "", "x", [], {}, [[1]], True]
    for _ in range(150):
        manifest, data = unpack(SAMPLE)
        holder, key = chance.choice(list(places_in(manifest)))
        holder[key] = chance.choice(odd_values)
        result = replay(pack(manifest, data))
        assert result.status in (66, 125), (key, holder[key], result.stderr)
