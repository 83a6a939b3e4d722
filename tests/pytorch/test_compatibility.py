"""What the layer assumes of each PyTorch, and what happens where an assumption fails."""

import json
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
# Their rules are bound to a Python function when the library is imported.
NO_SCHEMAS = ("liger_kernel::",)
ABSENT = {
    "torch-release": {"_weight_norm_cuda_interface"},
    "torch-2.10": {"_weight_norm_cuda_interface"},
    "torch-1.10": {
        *("index_reduce", "scatter_reduce", "_weight_norm_interface", "_convert_indices_from_csr_to_coo"),
        *("_scaled_dot_product_flash_attention", "_scaled_dot_product_efficient_attention"),
    },
}


@pytest.mark.parametrize("environment", ABSENT)
def test_each_rule_fits_a_schema(torch_run, environment):
    found = json.loads(torch_run(environment, "auto", "bound_rules.py").stdout)
    excused = (*NO_SCHEMAS, "torchvision::") if environment == "torch-2.10" else NO_SCHEMAS
    assert {name for name in found["absent"] if not name.startswith(excused)} == ABSENT[environment]
    assert found["unbound"] == []
    newer = ["asserted: assert_msg", "segments: offsets"] if environment == "torch-1.10" else []
    assert sorted(found["unknown_parameters"]) == newer


@pytest.mark.parametrize(
    ("path", "feature", "is_check"),
    [
        ("torch.utils.data.dataloader:_BaseDataLoaderIter._reset", "the samples", False),
        ("torch._C:_ImperativeEngine", "the backward pass", False),
        ("torch._C:DispatchKeySet", "launch limits", True),
    ],
)
def test_a_missing_name_costs_only_its_feature(torch_run, path, feature, is_check):
    run = torch_run("torch-release", "auto", "without_name.py", path, PROGRAMS / "label_from_loader.py")
    (lost,) = (entry for entry in run.report["unchecked"] if "has no `" in entry["reason"])
    assert feature in lost["name"] and path.replace(":", ".") in lost["reason"]
    assert lost["executed"] != is_check
    evidence = run.first["causes"][0]["evidence"][0]
    assert (evidence["value"], evidence.get("sample")) == ("7", None if "samples" in feature else "2")


def test_dry_calls_work_without_get_kernel(torch_run, outcomes_of):
    """As before PyTorch 2.9."""
    run = torch_run(
        "torch-2.10",
        "host",
        "without_name.py",
        "torch.library:get_kernel",
        PROGRAMS / "dry_calls.py",
        options=("--gpu-memory", "1G"),
    )
    assert set(outcomes_of(run).values()) == {None}, run.stdout
    run.assert_clean()
