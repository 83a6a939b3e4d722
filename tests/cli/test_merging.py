import json

import pytest
from entries import exception, finding, frame, refusal, unchecked

PACKAGES = "/env/lib/python3.11/site-packages"


def severities(run):
    return [(each["code"], each["severity"]) for each in run.findings]


@pytest.mark.parametrize(
    ("entries", "status", "expected"),
    [
        ([], 0, (0, "clean")),
        ([], 3, (3, "incomplete")),
        ([finding()], 0, (66, "findings")),
        ([finding(severity="warning")], 0, (0, "clean")),
        ([unchecked("convolution", executed=True)], 0, (0, "clean")),
        ([unchecked("kernel", executed=False)], 0, (125, "incomplete")),
        ([unchecked("kernel", executed=False)], 1, (125, "incomplete")),
        ([unchecked("kernel", executed=False), finding()], 1, (66, "findings")),
        (['{"finding": {"code": "out-of'], 0, (125, "incomplete")),
    ],
)
def test_exit_status_and_verdict(merged, entries, status, expected):
    run = merged(entries, status=status)
    assert (run.status, run.verdict) == expected
    assert run.report["program"]["exit_status"] == status


def test_errors_come_first_and_the_earliest_first(merged):
    run = merged(
        [refusal(time=1), finding("hang", time=9)],
        [finding(severity="warning", time=2), finding("misaligned", time=5)],
    )
    assert [each["code"] for each in run.findings] == ["misaligned", "hang", "out-of-bounds", "out-of-memory"]


def test_repeats_merge_across_processes_and_callers(merged):
    def at(line, caller, **fields):
        return finding(stack=[frame("model.py", line), frame("train.py", caller)], **fields)

    run = merged(
        [{"rank": 0}, at(5, 1, time=8, repeats=3, message="later"), at(6, 1, time=9)],
        [{"rank": 1}, at(5, 2, time=7, repeats=2, message="earlier")],
    )
    assert [(each["location"]["line"], each["count"]) for each in run.findings] == [(5, 5), (6, 1)]
    assert (run.first["message"], run.first["rank"]) == ("earlier", 1)
    assert run.first["notes"] == ["the same happened on rank 0"]


@pytest.mark.parametrize(
    ("entries", "status", "severity"),
    [
        ([refusal(work=5)], 0, "note"),
        ([refusal(work=5)], 1, "error"),
        ([refusal(work=2)], 1, "note"),
        ([refusal("invalid-launch", work=2)], 1, "error"),
        ([refusal(work=2), exception("CUDA out of memory", "memory")], 1, "error"),
        ([refusal(work=2), exception("CUDA error: invalid argument", "cuda")], 1, "note"),
        ([refusal(work=2), exception("KeyError: 'lr'", "memory", in_handler=True)], 1, "note"),
        ([refusal(work=5), exception("KeyError: 'lr'")], 1, "note"),
        ([refusal(work=5, test="passes"), exception("CUDA", "memory", test="fails")], 1, "note"),
        ([refusal(work=2, test="fails"), exception("CUDA", "memory", test="fails")], 1, "error"),
    ],
)
def test_a_refusal_is_an_error_only_if_the_program_fails_of_it(merged, entries, status, severity):
    assert merged({"launches": 5, "entries": entries}, status=status).first["severity"] == severity


def test_a_later_error_explains_the_failure_better_than_a_refusal(merged):
    run = merged([refusal(time=1), finding("invalid-pointer", time=2)], status=1)
    assert severities(run) == [("invalid-pointer", "error"), ("out-of-memory", "note")]


@pytest.mark.parametrize(
    ("files", "device_files", "expected"),
    [
        (
            [f"{PACKAGES}/torch/nn/functional.py", "/app/model.py", "/app/train.py"],
            ["/app/k.cu"],
            "/app/model.py",
        ),
        (["/usr/lib/python3.11/contextlib.py", "<frozen runpy>", "<string>", "/app/a.py"], [], "/app/a.py"),
        (
            ["/opt/lib/cuwhy/python/cuwhy/_host.py", "/home/me/cuwhy-master/a.py"],
            [],
            "/home/me/cuwhy-master/a.py",
        ),
        ([f"{PACKAGES}/torch/_ops.py", "<string>"], [], "<string>"),
        ([f"{PACKAGES}/torch/_ops.py", f"{PACKAGES}/seg/loss.py"], [], f"{PACKAGES}/seg/loss.py"),
        (
            [f"{PACKAGES}/seg/loss.py"],
            ["/usr/local/cuda/include/a.hpp", "/cuda/include/k.cuh"],
            "/cuda/include/k.cuh",
        ),
        ([f"{PACKAGES}/torch/_ops.py", "/env/bin/pytest"], [], None),
    ],
)
def test_the_users_line(merged, files, device_files, expected):
    run = merged([finding(stack=list(map(frame, files)), device_stack=list(map(frame, device_files)))])
    assert run.first.get("location", {}).get("file") == expected


def test_the_rank_that_failed_first_is_named_whatever_the_clocks_say(merged):
    run = merged(
        {"host": "a", "entries": [{"rank": 0}, exception("peer closed", "connection", time=1)]},
        {"host": "b-2", "entries": [{"rank": 1}, exception("KeyError", time=5, stack=[frame("t.py", 7)])]},
        {"host": "a", "entries": [exception("ChildFailedError", time=9)]},
        status=1,
    )
    location = frame("t.py", 7)
    expected = {
        "message": "KeyError",
        "location": location,
        "rank": 1,
        "host": "b-2",
        "disconnected_ranks": [0],
    }
    assert run.report["failure"] == expected


def test_a_report_of_version_1_stays_valid(report_schema, root):
    report = json.loads((root / "tests/cli/snapshots/version_1.json").read_text())
    report_schema.validate(report)
    report["findings"][0]["access"]["offset"] = 256000
    assert not report_schema.is_valid(report)
