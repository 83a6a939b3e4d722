"""Whatever may hold labels is checked, or is named."""

import h5py
import numpy as np
import pytest
from label_files import photograph, regions, save, save_masks, write

GOOD, BAD = regions([0, 1, 2]), regions([0, 1, 7])
NOISE = np.random.default_rng(0).random((48, 64))


@pytest.fixture(autouse=True)
def _beside_good_masks(_in_own_folder):
    save_masks("set", range(3))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "0,1\n7,1\n"),
        ("a.label", b"\7\0\0\0"),
        ("aseg.mgz", b"\x1f\x8b"),
        ("a.pt", b"PK\3\4"),
        ("points.txt", "0\n1\n1\n7\n"),
        ("matrix.txt", "0 " * 20 + "\n" + "7 " * 20),
        ("train.txt", "a.jpg 0\nb.jpg 7\n"),
        ("a.json", '{"shapes": [{"label": "cat"}]}'),
        ("images/table.parquet", b"PAR1"),
    ],
)
def test_another_format_is_named_with_the_command_that_checks_it(data, name, content):
    write(f"set/{name}", content)
    report = data("set", "--classes", 3).report
    [unread] = report["unchecked"]
    assert (report["verdict"], unread["name"]) == ("incomplete", f"set/{name}")
    assert "cuwhy scan" in unread["help"]


def test_files_of_one_kind_are_named_together(data):
    for number in range(30):
        write(f"set/scans/{number:02}.label", b"\0")
    assert data("set", "--classes", 3).unread["set/scans/*.label"].startswith("30 files, such as 00.label")


def test_what_cannot_hold_labels_is_passed_over(data):
    for name in [
        "README.md",
        "LICENSE",
        "convert.py",
        "labels.cache",
        "paper.pdf",
        "0000.png:Zone.Identifier",
    ]:
        write(f"set/{name}", "1\n1\n")
    data("set", "--classes", 3).assert_silent()


@pytest.mark.parametrize("name", ["no_suffix", "images/masks/a.png", "images/a_mask.png", "captioned.png"])
def test_a_mask_is_found_wherever_it_lies(data, name):
    write("set/captioned.txt", "a street at night\n")
    save(f"set/{name}", BAD, format="png")
    assert [each["files"] for each in data("set", "--classes", 3).evidence] == [[f"set/{name}"]]


def test_cocos_captions_are_no_labels(data):
    write("set/annotations/captions.json", '{"images": [], "annotations": [{"caption": "a cat"}]}')
    assert data("set", "--classes", 3).report["verdict"] == "clean"


def test_an_earlier_report_is_no_label_file(data):
    data("set", "--classes", 3, "--report", "set/earlier.json")
    assert data("set", "--classes", 3).report["verdict"] == "clean"


def test_photographs_of_masks_are_still_photographs(data):
    save("set/with_mask/a.jpg", photograph())
    assert data("set", "--classes", 3).report["verdict"] == "clean"


def test_a_vector_of_classes_is_no_photograph(data):
    classes = np.random.default_rng(0).integers(0, 200, 5000)
    np.save(write("set/val/scene.npy", b""), classes)
    assert list(data("set", "--classes", 3).unread) == ["set/val/scene.npy"]
    np.save("set/val/y.npy", classes)
    assert {each["files"][0] for each in data("set", "--classes", 3).evidence} == {"set/val/y.npy"}


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize(("path", "store"), [("set/a.npz", np.savez), ("set/a.h5", save_hdf5)])
@pytest.mark.parametrize(
    ("others", "name"),
    [
        ({"image": NOISE, "mask": GOOD > 0}, "label"),
        ({"train_images": NOISE, "train_labels": GOOD, "label_weights": [0.5, 9]}, "val_labels"),
        ({"arr_0": NOISE}, "arr_1"),
    ],
)
def test_every_array_of_labels_is_judged(data, path, store, others, name):
    store(path, **others, **{name: GOOD})
    assert data("set", "--classes", 3).report["verdict"] == "clean"
    store(path, **others, **{name: BAD})
    assert [(each["files"], each["tensor"]) for each in data("set", "--classes", 3).evidence] == [
        ([path], name)
    ]


def test_an_array_in_doubt_can_be_picked_or_left(data):
    np.savez("set/a.npz", label=GOOD, parts=BAD)
    result = data("set", "--classes", 3)
    assert (result.status, list(result.unread)) == (2, ["set/a.npz[parts]"])
    assert "--array" in result.text
    data("--array", "label", "set", "--classes", 3).assert_silent()
    assert (
        data("set", "--classes", 3, "--array", "label", "--array", "parts").evidence[0]["tensor"] == "parts"
    )
    assert "only label and parts" in data("set", "--classes", 3, "--array", "lable").unread["set/a.npz"]


def test_an_exporters_own_files_are_no_labels(data):
    write("set/README.roboflow.txt", "cars - v1 2023\nResize to 640\n")
    write("set/obj.data", "classes = 3\n")
    assert data("set", "--classes", 3).report["verdict"] == "clean"
