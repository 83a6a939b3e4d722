"""COCO JSON and YOLO text."""

import json

import pytest
from label_files import photograph, save, write

SAVED_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "blank-end": lambda text: (text + " \n\n").encode(),
    "no-end": lambda text: text.rstrip().encode(),
}


def coco(ids, categories=(1, 2, 3), names="abcdefgh"):
    return {
        "images": [{"id": 70, "file_name": "a.jpg"}],
        "annotations": [
            {
                "id": 500 + index,
                "image_id": 70,
                "segmentation": [[1.5, 2, 3]],
                "area": float("nan"),
                "category_id": id,
            }
            for index, id in enumerate(ids)
        ],
        "categories": [{"id": id, "name": name} for id, name in zip(categories, names, strict=False)],
    }


def check_coco(data, content, *options):
    return data(write("train.json", json.dumps(content, indent=1)), *options)


def test_coco_with_gaps_in_its_ids(data):
    result = check_coco(data, coco([1, 5, 90, 5.0], (90, 1, 5)))
    result.assert_silent()
    rows = [
        (row["value"], row["label"], row["name"], row["count"])
        for row in result.report["labels"][0]["histogram"]
    ]
    assert rows == [("1", "0", "b", 1), ("5", "1", "c", 2), ("90", "2", "a", 1)]


@pytest.mark.parametrize(
    ("bad", "spelled"), [(7, "7"), (-1, "-1"), (1.5, "1.5"), ("2", '"2"'), (None, "null"), ([1], "a list")]
)
def test_a_category_that_is_not_listed(data, bad, spelled):
    result = check_coco(data, coco([1, 2, bad, 3, bad]))
    [evidence] = result.evidence
    assert (evidence["value"], evidence["index"], evidence["sample"]) == (spelled, [2], "70")
    assert "2 annotations in train.json" in result.only()["message"]
    assert "annotations[2] (id 502, image 70)" in result.text
    with open("train.json") as file:
        numbers = [number for number, line in enumerate(file, 1) if "category_id" in line]
    assert result.only()["location"]["line"] == numbers[2]


def test_an_annotation_without_a_category(data):
    content = coco([1, 2, 3])
    del content["annotations"][1]["category_id"]
    assert [(each["value"], each["index"]) for each in check_coco(data, content).evidence] == [
        ("missing", [1])
    ]


def test_coco_ids_that_count_from_0_and_1(data):
    assert "shifted by 1" in check_coco(data, coco([0, 1, 2])).only()["notes"][0]
    result = check_coco(data, coco([1, 2, 3]), "--classes", 3)
    assert (result.status, "numbers the categories from 0" in result.only("note")["message"]) == (0, True)
    check_coco(data, coco([1, 2, 3]), "--classes", 4).assert_silent()


def test_more_categories_than_classes(data):
    error = check_coco(data, coco([1, 2, 3], (0, 1, 2, 3)), "--classes", 3).only()
    assert "is 3, which becomes label 3, but the valid labels are 0 to 2" in error["causes"][0]["message"]
    assert "category 0 (`a`) has no annotations" in error["notes"][0]


def test_a_category_that_never_appears(data):
    assert (
        check_coco(data, coco([1, 3])).only("warning")["message"]
        == "class 2 (`b`) never appears in train.json"
    )


def test_panoptic_segments(data):
    content = coco([])
    content["annotations"] = [
        {"image_id": 70, "segments_info": [{"id": 9, "category_id": id} for id in ids]}
        for ids in [[], [1, 2], [3, 8]]
    ]
    assert [(each["value"], each["index"]) for each in check_coco(data, content).evidence] == [("8", [2])]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (json.dumps(coco([1]))[:-20], "cut short"),
        ('{"images": [],\n"annotations": [,]}', "line 2"),
        ('{"annotations": ' + "[" * 100_000, "nested"),
        ('{"shapes": []}', "no COCO annotations"),
    ],
    ids=["cut", "comma", "deep", "other"],
)
def test_json_that_cannot_be_read(data, content, reason):
    result = data(write("a.json", content))
    assert (result.status, reason in result.unread["a.json"]) == (2, True), result.text


YOLO = "0 0.5 0.5 0.1 0.2\n\n1.0 0.1 0.1 0.9 1e-1\n{} .5 .5 1 1 0.3 0.3 2\n"


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", YOLO.format(3)), ("a.json", json.dumps(coco([1, 9]), indent=1))],
    ids=["yolo", "coco"],
)
def test_text_as_it_is_saved(data, form, name, text):
    clean = data(write(name, text), "--classes", 3)
    assert clean.status == 1
    saved = data(write(name, SAVED_FORMS[form](text)), "--classes", 3)
    if name == "a.txt" and form in ("bom", "utf-16"):
        assert "byte order mark" in saved.only("warning")["message"]
        assert (saved.only(), saved.report["labels"]) == (clean.only(), clean.report["labels"])
    else:
        assert saved.report == clean.report


@pytest.mark.parametrize("bad", ["3", "-1", "0.5", "nan"])
def test_a_bad_yolo_class(data, bad):
    write("labels/a.txt", YOLO.format(2))
    write("labels/background.txt", "")
    data("labels", "--classes", 3).assert_silent()
    write("labels/b.txt", YOLO.format(bad))
    result = data("labels", "--classes", 3)
    [evidence] = result.evidence
    assert (evidence["value"], evidence["origin"]["file"], evidence["origin"]["line"]) == (
        bad,
        "labels/b.txt",
        4,
    )
    assert result.histogram() == {"0": 2, "1": 2, "2": 1, bad: 1}


def test_darknet_s_layout_with_its_list_of_classes(data):
    write("obj/classes.txt", "cat\r\ndog\r\n\r\n")
    write("obj/README.txt", "Drawn in 2020.")
    for number in (1, 2):
        write(f"obj/{number}.txt", f"{number} 0.5 0.5 0.1 0.1\n")
        save(f"obj/{number}.jpg", photograph())
    result = data("obj")
    assert "count from 1" in result.only()["notes"][0]
    assert [summary["format"] for summary in result.report["labels"]] == ["yolo"]


@pytest.mark.parametrize(
    ("line", "severity", "words"),
    [
        ("cat 0.5 0.5 0.1 0.1", "error", "`cat` is not a number"),
        ("0 0,5 0,5 0,1 0,1", "error", "decimals with a point"),
        ("0 0.5 0.5", "error", "3 fields"),
        ("0 320 240 50 50", "warning", "a coordinate is 320"),
    ],
)
def test_a_line_that_is_no_yolo_object(data, line, severity, words):
    write("labels/a.txt", YOLO.format(0))
    write("labels/b.txt", f"\n{line}\n")
    [quote] = data("labels", "--classes", 2).only(severity)["quote"]
    assert quote.startswith("labels/b.txt:2: ")
    assert words in quote


def test_a_label_file_may_have_any_name(data):
    write("labels/a.txt", YOLO.format(0))
    write("labels/train.txt", "images/a.jpg\n")
    data("labels", "--classes", 2).assert_silent()
    write("labels/test.txt", YOLO.format(5))
    assert [each["files"] for each in data("labels", "--classes", 2).evidence] == [["labels/test.txt"]]


def test_an_export_without_objects(data):
    write("labels/a.txt", "")
    assert data("labels", "--classes", 2).only("warning")["message"] == "there is not one object in labels"
    assert "not one annotation" in check_coco(data, coco([])).only("warning")["message"]


@pytest.mark.parametrize(
    ("rows", "keypoints", "severity", "words"),
    [
        ("0 .5 .5 .2 .2 .93", "", "error", "6 fields"),
        ("0 .5 .5 .2 .2 1 .5 .5 .3 .3", "", "error", "2 objects"),
        ("0 .5 .5 .2 .2\n1 .1 .1 .4 .1 .4 .4", "", "error", "line 1 is a box and line 2 a polygon"),
        ("1 .1 .1 .4 .1 .4 .4 .2", "", "error", "7 coordinates"),
        ("1 .1 .1 .4 .1 320 240", "", "warning", "a coordinate is 320"),
        ("0 .5 .5 -0.005 .2", "", "warning", "-0.005 wide"),
        ("0 -0.005 1.01 .2 .2", "", None, ""),
        ("1 -0.03 .1 .4 .1 .4 .4", "", None, ""),
        ("0 .5 .5 .2 .2 .5 .5 2", "kpt_shape: [2, 3]", "error", "an object has 11"),
        ("0 .5 .5 .2 .2 .5 .5 2 .5 80 2", "kpt_shape: [2, 3]", "warning", "a coordinate is 80"),
        ("0 .5 .5 .2 .2 .5 .5 2 0 0 0", "kpt_shape: [2, 3]", None, ""),
    ],
)
def test_lines_as_ultralytics_judges_them(data, rows, keypoints, severity, words):
    write("labels/val/a.txt", rows)
    result = data(write("data.yaml", f"val: images/val\nnames: [cat, dog]\n{keypoints}"))
    if severity is None:
        result.assert_silent()
    else:
        assert words in result.only(severity)["quote"][0]


def test_keypoints_without_a_config(data):
    write("labels/a.txt", "0 .5 .5 .2 .2 .5 .5 2\n1 .5 .5 .2 .2 .1 .1 0\n")
    data("labels", "--classes", 2).assert_silent()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_empty_file_from_powershell(data, encoding):
    write("labels/a.txt", YOLO.format(0))
    write("labels/b.txt", "".encode(encoding))
    result = data("labels", "--classes", 2)
    assert (result.status, result.only("warning")["quote"]) == (0, ["labels/b.txt"])


def test_more_classes_are_not_advised_for_a_negative_label(data):
    write("a.txt", "0 .5 .5 .1 .1\n1 .5 .5 .1 .1\n-1 .5 .5 .1 .1\n")
    assert "no class is negative" in data("a.txt", "--classes", 2).only()["help"][0]
