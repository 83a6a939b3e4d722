"""A fault in an extension's kernel is told in the program's tensors."""

from pathlib import Path

import pytest


@pytest.fixture
def findings_in(torch_run, nvcc):
    library = nvcc(Path(__file__).parent / "programs/gather_rows.cu", "-shared", "-Xcompiler", "-fPIC")
    run = torch_run("torch-release", "auto", "named_tensors.py", library, options=("--checks", "race"))
    return lambda function: [each for each in run.findings if each["location"]["function"] == function]


@pytest.fixture
def finding_in(findings_in):
    return lambda function: findings_in(function)[0]


def test_the_tensor_and_its_module_are_named(finding_in):
    finding = finding_in("forward")
    assert "past the end of `self.table`, float32[10, 4]" in finding["message"]
    assert "`0` (Lookup) of Sequential" in finding["notes"][0]


@pytest.mark.parametrize(
    ("case", "cause_id", "words"),
    [
        ("expanded", "bad-layout", "`table`, float32[10, 4], has strides [0, 1]"),
        ("narrow_ids", "bad-layout", "`ids`, int32[4], has 4-byte elements"),
        ("left_on_the_cpu", "wrong-device", "`ids`, int64[1], is on the CPU"),
    ],
)
def test_a_tensor_that_the_kernel_does_not_expect_is_named(finding_in, case, cause_id, words):
    causes = finding_in(case)["causes"]
    assert any(cause["id"] == cause_id and words in cause["message"] for cause in causes), causes


def test_a_value_that_the_kernel_loaded_is_traced_to_its_file(finding_in):
    cause = finding_in("forward")["causes"][0]
    evidence = cause["evidence"][0]
    assert cause["message"].startswith("ids[1, 2] is 12")
    assert (evidence["tensor"], evidence["index"], evidence["sample"]) == ("ids", [1, 2], "3")
    assert [Path(file).name for file in evidence["files"]] == ["ids3.npy"]


def test_the_kernels_arithmetic_uses_the_variables_name(finding_in):
    value, kernel = finding_in("forward")["causes"]
    assert (value["confidence"], kernel["id"], kernel["confidence"]) == ("likely", "kernel-bug", "possible")
    assert "`ids[1, 2] * argument_4 + threadIdx.x` = 12 * 4 + 0 = 48" in kernel["message"]


def test_an_expanded_table_is_blamed_before_its_valid_index(finding_in):
    layout, *others = finding_in("expanded")["causes"]
    assert (layout["id"], layout["confidence"]) == ("bad-layout", "likely")
    assert {cause["confidence"] for cause in others} == {"possible"}


def test_a_vector_load_is_not_taken_for_a_wrong_type(finding_in, findings_in):
    assert [cause["id"] for cause in finding_in("one_pair_too_many")["causes"]] == ["kernel-bug"]
    assert findings_in("every_pair") == []


def test_a_variable_is_named_before_an_object_that_holds_its_tensor(finding_in):
    finding = finding_in("held_by_a_launcher")
    assert "past the end of `table`," in finding["message"]
    assert finding["causes"][0]["message"].startswith("ids[0] is 10")


def test_findings_with_the_same_words_keep_their_own_kernel_lines(findings_in):
    findings = findings_in("two_races")
    assert len({finding["device_location"]["line"] for finding in findings}) == 2
    assert all("`ends`, int32[2]" in finding["message"] for finding in findings)


def test_a_loaded_bfloat_is_named(finding_in):
    assert finding_in("bfloat_rate")["causes"][0]["message"].startswith("rates[1] is -2")


def test_a_large_id_keeps_its_digits(finding_in):
    assert "ids3.npy holds 1234567 at [1]" in finding_in("large_id_from_a_file")["notes"]
