import re
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "programs/nans.py").read_text().splitlines()


@pytest.mark.parametrize(
    "mode", [("torch-release", "auto"), ("torch-2.10", "kernels"), ("torch-1.10", "auto")]
)
def test_a_nan_is_traced_to_the_operator_that_made_it(torch_run, mode):
    run = torch_run(*mode, "nans.py")
    stories = {
        SOURCE[finding["causes"][0]["evidence"][0]["origin"]["line"] - 1].rpartition("# ")[2]: next(
            re.sub(r" in float\d+", "", note) for note in finding["notes"] if "NaN" in note
        )
        for finding in run.findings
    }
    assert re.match(
        "a float16 overflow: `(pow|square)` passed 65504; `sub` made a NaN", stories.pop("in_half_precision")
    )
    # PyTorch 1 does not tell the forward line.
    backward = "    loss.backward()" if mode[0] == "torch-1.10" else "in_the_backward_pass"
    assert stories.pop(backward).startswith("`div` made the NaN")
    assert re.match(r"`mul_?` overflowed; `sub_?` made a NaN", stories.pop("in_place_in_a_large_tensor"))
    assert re.match(r"`\w+` overflowed; `sub` made a NaN", stories.pop("in_a_product_of_small_factors"))
    assert stories == {
        "at_the_end_of_a_large_result": "`div` made the NaN",
        "after_a_harmless_one": "`sqrt` made the NaN",
        "through_copies_and_products": "`log` made the NaN",
        "from_a_constant_in_the_kernel": "`pow` made the NaN",
        "in_the_data": "the NaN was in the data that was copied to the device",
        "beside_bits_that_look_like_one": "`sqrt` made the NaN",
    }, run.stderr


@pytest.mark.parametrize("environment", ["torch-release", "torch-2.10"])
def test_the_check_reports_those_that_have_an_effect(torch_run, outcomes_of, environment):
    run = torch_run(environment, "auto", "nan_check.py", options=("--checks", "nan"))
    assert set(outcomes_of(run).values()) == {None}, run.stdout
    source = (Path(__file__).parent / "programs/nan_check.py").read_text().splitlines()
    told = {
        source[each["location"]["line"] - 1].rpartition("# ")[2]: each["message"] for each in run.findings
    }
    assert (run.status, {each["code"] for each in run.findings}) == (66, {"not-finite"})
    assert told.pop("overflow_in_a_module").startswith("a float16 overflow: `mul` passed 65504 in `1` (Gate)")
    assert told.pop("in_the_backward_pass").endswith("in the backward pass")
    assert "in the optimiser's step" in told.pop("in_the_optimiser")
    assert told.pop("in_a_loss").startswith("`log` made the NaN")
    assert told.pop("downwards_in_the_optimiser").endswith("passed 65504 in the optimiser's step")
    assert told.pop("minus_infinity_as_a_factor").startswith("the infinity was first seen in an input of")
    assert told.pop("from_an_infinite_scalar").endswith("from an input that holds an infinity")
    # A kernel that raises no flag of the processor's is not searched.
    if environment == "torch-release":
        assert told.pop("a_large_mask_as_a_factor").startswith("the infinity was first seen in an input of")
    assert told == {}
    assert not any("masked" in line for each in run.findings for line in each.get("help", []))
    (log,) = (each for each in run.findings if each["message"].startswith("`log`"))
    assert log["causes"][0]["message"].startswith("`log` was given a negative value, and the NaN reached")
