"""Every entry in knowledge/ is well formed, and can be reached through the command."""

import ctypes
import re
import tomllib
from pathlib import Path

import pytest

KNOWLEDGE = Path(__file__).resolve().parents[2] / "knowledge"


def table(name):
    return tomllib.loads((KNOWLEDGE / f"{name}.toml").read_text())


MESSAGES = table("messages")["message"]
CLUES = table("clues")
STEPS = [*table("steps")["step"], *table("steps")["windows_step"]]
BUGS = table("bugs")["bug"]
CAUSES = {path.stem for path in (KNOWLEDGE / "causes").glob("*.md")}
CODES = {path.stem for path in (KNOWLEDGE / "codes").glob("*.md")}

# For the messages that a phrase alone does not make, and the codes that only details give.
LINES = {
    "assert-line": "a.cu:1: f: block: [0,0,0], thread: [0,0,0] Assertion `{}` failed.",
    "undefined-symbol": "{} undefined symbol: cuThing",
    "missing-library": "libcudart.so.12: cannot open shared object file",
    "missing-dll": "Could not locate cudnn_ops64_9.dll. Please make sure it is in your library path!",
    "unversioned-symbol": "symbol f, version 1 not defined in file libcublasLt.so.11",
    "wrapped-dimension": "Trying to create tensor with negative dimension -2000000000",
    "nccl-warning": "NCCL WARN NET/IB : Got completion with error 12",
    "nvswitch-error": "SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30",
    "library-status": "CUFFT_INVALID_PLAN {}",
    "absurd-allocation": "CUDA out of memory. Tried to allocate 99999.00 GiB",
}
GPUS = {"7.5": "Tesla T4", "8.6": "GeForce RTX 3090", "8.9": "GeForce RTX 4090", "12.0": "GeForce RTX 5090"}


def line_of(name, said=""):
    message = next((each for each in MESSAGES if name in (each["id"], *each.get("groups", []))), {"id": name})
    return LINES.get(message["id"], message.get("phrases", [message["id"]])[0] + " {}").format(said)


def version_line(name, allowed):
    """A line that states a version within the range."""
    first = re.split(r"[,|]", allowed)[0].strip()
    version = first.lstrip("<>=")
    if first.startswith("<"):
        *front, last = version.split(".")
        version = ".".join([*front, str(int(last) - 1)])
    if name in ("gpu", "gpu_arch"):
        return GPUS.get(version, f"NVIDIA {version}")
    digits = version.split(".")
    wanted = 2 if name in ("cuda", "driver") else 3
    return f"{'NCCL version' if name == 'nccl' else name} {'.'.join(digits + ['0'] * (wanted - len(digits)))}"


def report_of(bug):
    def first(key):
        return bug.get(key, [""])[0]

    versions = [version_line(*each) for each in {**bug.get("where", {}), **bug.get("affects", {})}.items()]
    frames = f'File "a.py", line 1, in f\n  {first("stack")}\nFile "b.py", line 2, in g\n  {first("call")}'
    error = f"RuntimeError: {line_of(first('for'), first('said'))}" if "for" in bug else ""
    return "\n".join([*versions, first("log"), frames, error, ""])


def test_there_are_at_least_40_bugs_each_with_its_own_thread():
    assert len({bug["source"] for bug in BUGS}) == len({bug["id"] for bug in BUGS}) == len(BUGS) >= 40
    assert all(
        re.fullmatch(r"https://github\.com/[\w.-]+/[\w.-]+/(issues|pull)/\d+", bug["source"]) for bug in BUGS
    )


def test_rules_use_only_known_keys_and_names():
    keys = (
        "id for in unless said call stack log affects where warn common cause confidence summary advice note "
        "next why source"
    )
    subjects = CODES | {name for message in MESSAGES for name in (message["id"], *message.get("groups", []))}
    settings = {setting["name"] for setting in CLUES["setting"]}
    for rule in [*CLUES["clue"], *CLUES["remedy"], *BUGS, *STEPS]:
        assert set(rule) <= set(keys.split()), rule
        assert set(rule.get("for", [])) <= subjects, rule
        assert {*rule.get("in", []), *rule.get("unless", [])} <= settings, rule
        causes = rule.get("cause", [])
        assert set(causes if isinstance(causes, list) else [causes]) <= CAUSES, rule
    assert all(("next" in rule) == ("why" in rule) for rule in [*CLUES["clue"], *BUGS, *STEPS, *MESSAGES])
    assert all(set(steps[-1]) == {"next", "why"} for steps in table("steps").values())
    assert set(CLUES["cause"]) == CAUSES


def test_nothing_proves_the_cause_of_an_illegal_access():
    about_faults = [rule for rule in [*CLUES["clue"], *BUGS] if "fault" in rule.get("for", [])]
    assert about_faults
    assert [rule for rule in about_faults if rule.get("confidence") == "proved"] == []


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug["id"])
def test_a_bug_is_matched_by_version_and_symptom(triage, bug):
    assert bug["source"] in triage(report_of(bug)).text
    if "torch" in bug.get("affects", {}):
        assert bug["source"] not in triage("PyTorch version: 9.0.0\n" + report_of(bug)).text


@pytest.mark.parametrize(
    "message",
    [each for each in MESSAGES if "causes" in each or "-" not in each["id"]],
    ids=lambda each: each["id"],
)
def test_a_message_is_recognised(triage, message):
    answer = triage(f"RuntimeError: {line_of(message['id'])}\n")
    assert (answer.status, len(answer.report["findings"])) == (1, 1)
    assert [name for name, _ in answer.causes] == message.get("causes", [])
    assert answer.report["next_command"]
    if "-" not in message["id"]:
        assert answer.first["error"] == message["id"]


def test_every_error_of_the_runtime_is_known_by_its_text(triage, nvcc_path):
    runtime = ctypes.CDLL(next(nvcc_path.resolve().parents[1].glob("**/libcudart.so.13")))
    runtime.cudaGetErrorName.restype = runtime.cudaGetErrorString.restype = ctypes.c_char_p
    names = {number: runtime.cudaGetErrorName(number).decode() for number in range(1, 1000)}
    names = {number: name for number, name in names.items() if name.startswith("cudaError")}
    known = {
        int(each["number"]): each["id"] for each in MESSAGES + table("messages")["codes"] if "number" in each
    }
    assert names.items() <= known.items()
    # These repeat the text of another error.
    for number in names.keys() - {53, 300}:
        answer = triage(f"RuntimeError: CUDA error: {runtime.cudaGetErrorString(number).decode()}\n")
        assert [finding.get("error") for finding in answer.report["findings"]] == [names[number]]
