"""The GPU tests each rule ahead of its operator, so the run that crashes gives the value."""

import re
import shlex
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
sys.path.insert(0, str(Path(__file__).parents[1] / "pytorch"))

from test_preconditions import EXPECTED, NOT_IN, findings_in  # noqa: E402

# One for each way of testing: bounds, a mask, a total, and a kernel that has no assertion.
QUICK = ["shifted_ignore_value", "bag_offset", "short_source", "label_list"]
# These count only if the GPU then faults, which the test bed does not; the last one PyTorch itself refuses.
WITHOUT_A_FAULT = {"short_gain", "offsets_on_cpu", "repeats"}
# Advice that needs more than the saved values.
WITHOUT_ADVICE = {"label_list", "ctc_symbol"}
OTHERS = sorted(set(EXPECTED) - NOT_IN["torch-2.10"] - WITHOUT_A_FAULT - set(QUICK))


@pytest.mark.parametrize(
    ("environment", "cases"),
    [
        ("torch-2.10", QUICK),
        pytest.param("torch-2.10", OTHERS, marks=pytest.mark.slow),
        pytest.param("torch-release", ["added_token", "box_in_missing_image"], marks=pytest.mark.slow),
        pytest.param("torch-1.10", ["subscript", "labels_from_one"], marks=pytest.mark.slow),
    ],
)
def test_a_recording_gives_what_a_checked_run_does(recorded, torch_python, environment, cases):
    run = recorded(torch_python(environment), PROGRAMS / "each_rule.py", *cases)
    for case in cases:
        cause_id, value, position, valid, advice = EXPECTED[case]
        assert findings_in(run, case), case
        finding = findings_in(run, case)[0]
        (cause,) = finding["causes"]
        (evidence,) = cause["evidence"]
        assert (finding["code"], cause["id"], cause["confidence"]) == ("bad-argument", cause_id, "proved"), (
            case
        )
        assert (evidence["value"], evidence.get("index")) == (value, position), case
        assert valid in cause["message"], case
        assert case in WITHOUT_ADVICE or advice in " ".join(finding.get("help", [])), case


def test_values_at_the_edge_of_the_range_pass(recorded, torch_python):
    run = recorded(torch_python("torch-2.10"), PROGRAMS / "each_rule.py", "fixed")
    run.assert_clean()
    assert (run.findings, run.report["unchecked"]) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "value", "position"),
    [
        ("large_and_strided", "12", [700, 500]),
        ("at_a_late_replay", "4", [1]),
        ("after_a_refusal", "5", [0, 1]),
        ("beside_an_earlier_launch", "5", [0]),
        ("narrow_floats", "-1.5", [2]),
        ("at_a_late_call", "4", [1]),
        ("with_a_smaller_table", "3", [1]),
        ("with_other_strides", "9", [2]),
        ("with_another_dimension", "4", [1]),
        ("after_repeated_refusals", "5", [0, 1]),
        ("just_after_a_refusal", "5", [0, 1]),
        ("captured_once_planned", "6", [1]),
        ("first_called_by_another", "8", [1]),
        ("once_given_twice", "3", [1]),
    ],
)
def test_the_first_bad_element_is_found(recorded, torch_python, marked, place, case, value, position):
    run = recorded(torch_python("torch-2.10"), PROGRAMS / "values.py", case)
    assert run.stderr.count("the report follows") <= 1
    (finding,) = run.findings
    (evidence,) = finding["causes"][0]["evidence"]
    assert (evidence["value"], evidence["index"], place(finding)) == (
        value,
        position,
        marked("values.py", case),
    )
    assert ("2 of its 1200000 values are invalid" in finding["notes"]) == (case == "large_and_strided")
    assert "cuwhy run -- " in finding["help"][-1]


@pytest.mark.slow
@pytest.mark.parametrize(("case", "alarms"), [("refused_and_idle", 0), ("passes_and_idles", 1)])
def test_only_a_value_that_stands_is_announced(recorded, torch_python, case, alarms):
    run = recorded(torch_python("torch-2.10"), PROGRAMS / "values.py", case, options=["--guard"])
    assert (run.stderr.count("an operator was given a bad value"), bool(run.findings)) == (alarms, alarms > 0)


@pytest.mark.slow
def test_the_captured_call_is_the_one_whose_value_passed(recorded, replayed, torch_python):
    python = torch_python("torch-2.10")
    options = ["--capture", "aten::embedding_dense_backward"]
    run = recorded(python, PROGRAMS / "values.py", "passes_among_others", options=options)
    (command,) = re.findall(r"cuwhy (replay .*)", run.stderr)
    assert shlex.split(command)[2:] == ["--python", str(python)]
    (finding,) = replayed(run.findings[-1], "--python", python)["findings"]
    assert finding["causes"][0]["evidence"][0]["value"] == "4"


def test_a_negated_view_is_tested_by_its_values(recorded, torch_python):
    recorded(torch_python("torch-1.10"), PROGRAMS / "values.py", "negated_view").assert_clean()


def test_a_repeated_call_is_tested_without_entering_python(recorded, torch_python, marked, place):
    run = recorded(torch_python("torch-2.10"), PROGRAMS / "values.py", "outside_python")
    first, *later = run.stdout.split()
    assert (first != "0", later) == (True, ["0"] * 3)
    assert run.first["causes"][0]["evidence"][0]["value"] == "4"
    assert place(run.first) == marked("values.py", "outside_python")


@pytest.mark.slow
def test_a_value_that_the_gpu_lets_pass_has_its_own_operator(recorded, torch_python):
    run = recorded(torch_python("torch-release"), PROGRAMS / "values.py", "one_of_two_operators")
    assert [each["operator"] for each in run.findings] == ["aten::scatter"]


@pytest.mark.slow
def test_without_the_rules_only_the_kernel_is_named(recorded, torch_python):
    command = [torch_python("torch-2.10"), PROGRAMS / "values.py", "after_a_refusal"]
    (finding,) = recorded(*command, options=["--without", "rules"]).findings
    assert (finding["code"], finding["causes"], finding["operator"]) == ("gpu-fault", [], "aten::gather")


@pytest.mark.slow
def test_a_kernel_that_pytorch_compiles_at_run_time_is_named_and_captured(
    recorded, torch_python, marked, place
):
    command = [torch_python("torch-2.10"), PROGRAMS / "values.py", "by_jiterator"]
    (fault,) = recorded(*command).findings
    (capture,) = recorded(*command, "fixed", options=["--capture", "i1_"]).findings
    assert fault["kernel"].startswith("i1_") and "bundle" in capture
    assert place(fault) == place(capture) == marked("values.py", "by_jiterator")


@pytest.mark.slow
def test_the_value_outlives_an_idle_server_that_is_killed(recorded, torch_python):
    command = [torch_python("torch-2.10"), PROGRAMS / "server.py", "idles"]
    run = recorded(*command)
    assert run.first["causes"][0]["evidence"][0]["value"] == "8" and "let it pass" not in run.stderr
    assert "error" not in [each["severity"] for each in recorded(*command, "fixed").findings]
