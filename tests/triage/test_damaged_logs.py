"""However a log arrives, it gives the clean form's answer; what is no log is refused by name."""

import gzip
import random
import subprocess
from pathlib import Path

import pytest
from damage import FORMS, notebook

NAMES = sorted(path.stem for path in (Path(__file__).parent / "logs").glob("*.log"))


def essence(answer):
    """All but what the damage itself changes: the quoted line, ranks, and the names of functions."""
    keys = ("code", "severity", "error", "message", "causes", "help", "notes", "kernel", "threads", "access")
    findings = [
        {
            **{key: finding.get(key) for key in keys},
            "lines": [(frame["file"], frame["line"]) for frame in finding.get("stack", [])],
            "location": [finding.get("location", {}).get(key) for key in ("file", "line")],
        }
        for finding in answer.report["findings"]
    ]
    whole = {key: answer.report.get(key) for key in ("verdict", "versions", "traceback", "next_command")}
    return whole | {(index, key): each[key] for index, each in enumerate(findings) for key in each}


@pytest.fixture(scope="module")
def clean(triage, log):
    return {name: essence(triage(log(name))) for name in NAMES}


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_log_reads_as_the_clean_one(triage, log, clean, form):
    for name in NAMES:
        answer = triage(FORMS[form](log(name)))
        # A level of ERROR, or a break within "no error", makes a healthy line read as an unknown failure.
        if name == "healthy" and form in ("logger", "terminal-wrapped"):
            assert [finding["severity"] for finding in answer.report["findings"]] == ["note"]
        else:
            assert essence(answer) == clean[name], name


@pytest.mark.parametrize("form", ["rank-prefixed", "srun-labelled", "interleaved"])
def test_a_prefix_gives_the_rank(triage, log, form):
    assert triage(FORMS[form](log("label_assert"))).first["rank"] == 3


def test_standard_input(triage, log, clean):
    assert essence(triage(stdin=FORMS["gzip"](log("late_fault")))) == clean["late_fault"]


def test_the_quote_keeps_whole_letters(triage):
    line = "RuntimeError: CUDA error: misaligned address 错误"
    assert triage(line).first["quote"][0].endswith(line)
    for padding in ("", " ", "  "):
        assert triage(line + padding + "误" * 200).first["quote"][0].endswith("误 ...")


def test_the_quote_gives_the_line_in_a_long_log(triage, log):
    answer = triage("step 1\n" * 300_000 + log("late_fault"))
    assert ".log:300007: RuntimeError: CUDA error: an illegal" in answer.first["quote"][0]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "an image"),
        (b"PK\x03\x04" + bytes(50), "zip archive"),
        (random.Random(1).randbytes(5000), "binary data"),
        (b"\x1f\x8b" + b"not gzip at all" * 4, "gzip data is damaged"),
        (gzip.compress(gzip.compress(b"step 1")), "gzip twice"),
        (b'{"cells": ' + b"[" * 1000, "nests more than 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_is_refused(triage, content, reason):
    answer = triage(content)
    assert (answer.status, answer.report["verdict"]) == (2, "incomplete")
    assert reason in answer.report["unchecked"][0]["reason"]


def test_a_missing_file_is_named_and_the_others_are_read(triage, log, tmp_path):
    answer = triage(tmp_path / "absent.log", tmp_path, log("shortage"))
    assert [each["reason"] for each in answer.report["unchecked"]] == [
        "No such file or directory",
        "Is a directory",
    ]
    assert answer.first["code"] == "out-of-memory"


@pytest.mark.parametrize(
    ("pack", "reason"),
    [
        (lambda text: gzip.compress(text.encode()), "cut short"),
        (lambda text: notebook(text).encode(), "damaged at"),
    ],
)
def test_a_file_that_is_cut_short_gives_what_it_has(triage, log, pack, reason):
    answer = triage(pack(log("late_fault"))[:-12])
    assert answer.first["error"] == "cudaErrorIllegalAddress"
    assert reason in answer.report["unchecked"][0]["reason"]


def test_memory_does_not_grow_with_the_log(cuwhy_path, log):
    """One line of 96 MB, full of errors, in 64 MB of data segment."""
    flood = " ".join(log("label_assert").split()).encode()
    argv = ["prlimit", f"--data={64 << 20}", cuwhy_path, "triage"]
    result = subprocess.run(argv, input=flood * (96_000_000 // len(flood)), capture_output=True, check=False)
    assert result.returncode == 1
    assert b"t >= 0 && t < n_classes" in result.stderr


def test_shuffled_pieces_of_logs_always_give_a_valid_report(triage, log):
    generator = random.Random(5)
    forms = [
        form for name, form in FORMS.items() if name in ("ansi", "rich", "json-lines", "latin-1", "crlf")
    ]
    texts = [form(log(name)) for name in NAMES for form in forms]
    for _ in range(40):
        pieces = [
            generator.choice(texts)[generator.randrange(500) :][: generator.randrange(400)] for _ in range(30)
        ]
        assert triage(b"log\n" + b"".join(pieces)).status in (0, 1)
