import pytest

LABEL, INDEX, DOMAIN = "label-out-of-range", "index-out-of-range", "value-out-of-domain"

# The case: its cause, the bad value and its position, the valid range, and words of the help.
EXPECTED = {
    "labels_from_one": (LABEL, "4", [1], "0 to 3", "count from 1"),
    "shifted_ignore_value": (LABEL, "254", [1, 3, 4], "0 to 18, and 255", "shifted"),
    "other_ignore_value": (LABEL, "-1", [1], "0 to 3", "ignore_index=-1"),
    "black_and_white_mask": (LABEL, "255", [1, 0], "0 to 1", "black and white"),
    "margin_label": (LABEL, "7", [1], "0 to 2", "8 outputs"),
    "label_list": (LABEL, "4", [0, 1], "0 to 3", "5 outputs"),
    "ctc_symbol": (LABEL, "5", [1, 1], "0 to 4", "blank"),
    "logits_to_bce": (DOMAIN, "1.5", [1], "0 to 1", "BCEWithLogitsLoss"),
    "bce_target": (DOMAIN, "255", [1], "0 to 1", "divide it by 255"),
    "added_token": (INDEX, "10", [0, 1], "0 to 9", "11 rows"),
    "long_sequence": (INDEX, "4", [0, 4], "0 to 3", "truncate"),
    "in_a_thread": (INDEX, "3", [0], "0 to 2", "4 rows"),
    "ids_changed_before_backward": (INDEX, "77", [1], "0 to 3", "after the forward pass"),
    "id_in_an_ensemble": (INDEX, "5", [1, 1], "0 to 4", "6 rows"),
    "bag_id": (INDEX, "3", [1], "0 to 2", ""),
    "bag_offset": (INDEX, "3", [1], "end by 2", ""),
    "gather_padding": (INDEX, "-100", [1, 0], "0 to 2", "padding"),
    "scatter_index": (INDEX, "2", [0, 1], "0 to 1", ""),
    "scatter_add_index": (INDEX, "3", [0], "0 to 2", ""),
    "select_index": (INDEX, "3", [1], "0 to 2", ""),
    "add_index": (INDEX, "3", [0], "0 to 2", ""),
    "copy_index": (INDEX, "3", [0], "0 to 2", ""),
    "fill_index": (INDEX, "-4", [0], "-3 to 2", ""),
    "take_index": (INDEX, "6", [1], "-6 to 5", ""),
    "subscript": (INDEX, "4", [1], "-4 to 3", ""),
    "subscript_after_mask": (INDEX, "4", [1], "-4 to 3", ""),
    "short_source": (INDEX, "3 elements", None, "selects 4", ""),
    "unpooling": (INDEX, "8", [0, 0, 0, 1], "0 to 7", "output_size"),
    "short_gain": ("bad-layout", "4 elements", None, "has 5", ""),
    "sampling_nan": (DOMAIN, "nan", [1], "finite", "temperature"),
    "sampling_nothing": (DOMAIN, "0", [1, 0], "above 0", ""),
    "coin": (DOMAIN, "1.25", [1], "0 to 1", ""),
    "rate": (DOMAIN, "-2", [0], "0 or more", ""),
    "repeats": (DOMAIN, "-1", [1], "0 or more", ""),
    "sparse_index": (INDEX, "9", [1, 1], "[2, 3]", ""),
    "sparse_offset": (INDEX, "5", [1], "0 to 2", ""),
    "segment_offset": (INDEX, "4000", [2], "0 to 4", ""),
    "box_in_missing_image": (INDEX, "2", [0, 0], "0 to 1", "count from 0"),
    "offsets_on_cpu": ("wrong-device", "cpu", None, "cuda:0", ".to(device)"),
}
NOT_IN = {
    "torch-release": set(),
    "torch-2.10": {"box_in_missing_image", "offsets_on_cpu"},
    "torch-1.10": {
        "bce_target",
        "id_in_an_ensemble",
        "ids_changed_before_backward",
        "sparse_index",
        "sparse_offset",
        "segment_offset",
    },
}
SETUPS = [("torch-release", "auto"), ("torch-2.10", "kernels"), ("torch-1.10", "auto")]
CASES = [(*setup, name) for setup in SETUPS for name in EXPECTED if name not in NOT_IN[setup[0]]]


def findings_in(run, case):
    function = "look_up" if case == "in_a_thread" else case
    return [finding for finding in run.findings if finding["location"].get("function") == function]


@pytest.mark.parametrize(("environment", "ops", "case"), CASES)
def test_a_broken_precondition_gives_the_value_and_the_range(torch_run, outcomes_of, environment, ops, case):
    run = torch_run(environment, ops, "bad_arguments.py")
    cause_id, value, position, valid, advice = EXPECTED[case]
    assert "Error: CUDA error: " in outcomes_of(run)[case]
    (finding,) = findings_in(run, case)
    (cause,) = finding["causes"]
    assert (finding["code"], finding["severity"]) == ("bad-argument", "error")
    assert (cause["id"], cause["confidence"]) == (cause_id, "proved")
    assert (cause["evidence"][0]["value"], cause["evidence"][0].get("index")) == (value, position)
    assert valid in cause["message"]
    assert advice in " ".join(finding.get("help", []))
    assert finding["phase"] == ("backward" if "backward" in case else "forward")


@pytest.mark.parametrize(("environment", "ops"), SETUPS)
def test_values_at_the_edge_of_the_range_are_accepted(torch_run, outcomes_of, environment, ops):
    run = torch_run(environment, ops, "bad_arguments.py", "fixed")
    assert outcomes_of(run) == dict.fromkeys(set(EXPECTED) - NOT_IN[environment])
    run.assert_clean()


def test_a_compiled_ensemble_runs_and_its_ids_are_named_as_unchecked(torch_run):
    run = torch_run("torch-release", "auto", "compiled_ensemble.py")
    assert (run.status, run.stdout) == (0, "[[1.0], [2.0]]\n")
    assert any("inside `vmap`" in each["name"] for each in run.report["unchecked"])
