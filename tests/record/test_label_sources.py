"""`record` and `run` name the sample and the file that hold a bad value, and no other."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def evidence_of(run):
    (evidence,) = run.first["causes"][0]["evidence"]
    return evidence


@pytest.mark.parametrize(
    ("kind", "files", "place"),
    [
        ("array", ["labels.npy"], {"row": 6}),
        ("archive", ["labels.npz"], {"row": 6}),
        ("table", ["labels.csv", "features-6.npy"], {"line": 8}),
        ("in_memory", ["features-6.npy"], {}),
    ],
)
def test_a_label_that_was_loaded_beforehand(recorded, cuwhy_run, torch_python, kind, files, place):
    for start in (recorded, cuwhy_run):
        run = start(torch_python("torch-2.10"), PROGRAMS / "label_sources.py", kind)
        evidence = evidence_of(run)
        assert (evidence["sample"], [Path(each).name for each in evidence["files"]]) == ("4", files)
        assert {key: evidence[key] for key in ("row", "line") if key in evidence} == place
        assert ("may come from elsewhere" in run.stderr) == (not place)


@pytest.mark.parametrize(("how", "sample"), [("cropped", "2"), ("resized", "2"), ("flattened", None)])
def test_a_harmless_pixel_is_not_blamed(recorded, torch_python, how, sample):
    run = recorded(torch_python("torch-2.10"), PROGRAMS / "thinned_masks.py", how)
    assert evidence_of(run).get("sample") == sample
    assert ("not traced to a kept batch" in run.stderr) == (sample is None)


@pytest.mark.parametrize("environment", ["torch-release", "torch-2.10"])
def test_a_label_is_followed_through_a_resize(cuwhy_run, torch_python, environment):
    run = cuwhy_run(torch_python(environment), PROGRAMS / "thinned_masks.py", "resized")
    assert evidence_of(run)["sample"] == "2"


@pytest.mark.parametrize("environment", ["torch-release", "torch-2.10"])
def test_a_label_that_the_program_made_has_its_operator(cuwhy_run, torch_python, marked, environment):
    blended, cut_out = (
        cuwhy_run(torch_python(environment), PROGRAMS / "thinned_masks.py", how)
        for how in ("blended", "cut_out")
    )
    assert 'mode="nearest"' in blended.first["help"][0]
    assert "last written at {}:{}".format(*marked("thinned_masks.py", "cut_out")) in cut_out.stderr


@pytest.mark.parametrize("command", [("label_sources.py", "array"), ("thinned_masks.py", "resized")])
def test_the_twins_are_silent(recorded, torch_python, command):
    recorded(torch_python("torch-2.10"), PROGRAMS / command[0], command[1], "fixed").assert_clean()
