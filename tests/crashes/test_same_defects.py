"""The same kinds of defect in small programs of our own, which need no further library."""

import re
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs/warnings_and_sizes.py"


@pytest.fixture(scope="module")
def voxels(cuwhy_run, nvcc, torch_python, examples):
    def run(extent, *flags):
        library = nvcc(examples / "torchsparse/voxels.cu", "-shared", "-Xcompiler", "-fPIC", *flags)
        return cuwhy_run(torch_python("torch-1.10"), examples / "torchsparse/use_voxels.py", library, extent)

    return run


def test_a_coordinate_outside_the_extent_and_a_cut_key(voxels, blamed_source):
    dense, strided = voxels(20).findings
    assert "to_dense" in blamed_source(dense)
    assert dense["causes"][0]["message"].startswith(
        "points[1, 0] is 99, but the access stays in bounds only up to 19"
    )
    assert [cause["confidence"] for cause in dense["causes"]] == ["likely"] + 3 * ["possible"]

    key = (1650 * 1651 + 1650) * 1651 + 1650 + 1
    (cause,) = strided["causes"]
    assert ("downsample" in blamed_source(strided), cause["id"]) == (True, "int32-overflow")
    assert (
        f"keys[1] is {key}, a 64-bit key that the kernel cut to 32 bits, {key - 2**32};" in cause["message"]
    )
    assert "row -1, of rows of 8 elements" in " ".join(strided["notes"])


def test_the_repaired_extension(voxels):
    run = voxels(100, "-DFIXED")
    run.assert_clean()
    assert (run.findings, run.stdout) == ([], "")


@pytest.fixture(
    scope="module",
    params=[
        ("torch-1.10", "auto"),
        ("torch-release", "auto"),
        pytest.param(("torch-2.10", "auto"), marks=pytest.mark.slow),
        pytest.param(("torch-2.10", "kernels"), marks=pytest.mark.slow),
    ],
    ids="-".join,
)
def faulty_and_fixed(request, cuwhy_run, torch_python):
    python, options = torch_python(request.param[0]), ["--ops", request.param[1]]
    return [cuwhy_run(python, PROGRAM, *words, options=options) for words in ([], ["fixed"])]


def test_a_convolution_that_unfolds_past_32_bits_is_a_warning(faulty_and_fixed):
    found = [finding for finding in faulty_and_fixed[0].findings if "unfolds past 2^31" in finding["message"]]
    assert [(finding["severity"], finding["causes"][0]["evidence"][0]["value"]) for finding in found] == [
        ("warning", str(16 * 5**3 * 103**3)),
        ("warning", str(64 * 3**2 * 1999**2)),
    ]


def test_a_setting_without_effect_is_a_warning(faulty_and_fixed, blamed_source):
    (finding,) = [finding for finding in faulty_and_fixed[0].findings if finding["code"] == "environment"]
    assert (finding["severity"], finding["message"]) == ("warning", "`set_kmap_mode` has no effect")
    assert blamed_source(finding) == 'conv_mode.set_kmap_mode("hashmap")'


def test_a_size_is_recognised_as_an_address_even_if_rounded(faulty_and_fixed):
    finding = faulty_and_fixed[0].first
    assert (finding["code"], finding["severity"]) == ("absurd-allocation", "error")
    assert re.search("is 8 x .*an address on this thread's stack", finding["causes"][0]["message"])
    assert "a smaller batch will not help" in finding["notes"][0]


def test_the_twin_has_none_of_them(faulty_and_fixed):
    fixed = faulty_and_fixed[1]
    fixed.assert_clean()
    assert fixed.findings == []
