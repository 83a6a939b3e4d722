"""The usual mistakes in masks, each beside its corrected twin."""

import numpy as np
import pytest
from label_files import any_png, regions, save, save_masks, write
from PIL import Image


def advice(finding):
    return " ".join(finding.get("notes", []) + finding.get("help", []))


def test_each_bad_file_value_and_position_is_named(data):
    save_masks("masks", range(5), count=30)
    data("masks", "--classes", 5).assert_silent()
    expected = []
    for number in range(3, 28):
        mask = regions(range(5), number)
        mask[number, 40:43] = 100 + number
        path = save(f"masks/{number:04}.png", mask)
        expected.append({"index": [number, 40], "value": str(100 + number), "files": [str(path)]})
    result = data("masks", "--classes", 5)
    error = result.only()
    assert (result.status, error["code"], result.evidence) == (1, "bad-label", expected)
    assert (error["causes"][0]["id"], error["causes"][0]["confidence"]) == ("label-out-of-range", "proved")
    assert "25 of 30 masks in masks hold labels outside the 5 classes" in result.text
    assert "masks/0004.png: 104 at [4, 40] (3 pixels)" in result.text
    assert "and 5 more" in result.text
    assert data("masks", "--classes", 5, env={"CUWHY_THREADS": "7"}).report == result.report


def test_the_histogram_is_printed(data):
    save("a.png", np.repeat(np.uint8([0, 1, 9, 255]), [1500, 399, 1, 100]).reshape(40, 50))
    assert data("a.png", "--classes", 2, "--reduce-zero-label").text.startswith(
        "labels: a.png: 1 mask, 2 classes, 255 ignored, reduce_zero_label\n"
        "  value  label  pixels   share  files\n"
        "      0    255   1,500  75.00%      1  (ignored)\n"
        "      1      0     399  19.95%      1\n"
        "      9      8       1   0.05%      1  (bad)\n"
        "    255    255     100   5.00%      1  (ignored)\n"
    )


@pytest.mark.parametrize(
    ("values", "classes", "words", "fixed_values", "fixed_options"),
    [
        ([0, 255], 2, "black and white", [0, 1], []),
        ([0, 1, 2, 255], 3, "`--ignore 255`", [0, 1, 2, 255], ["--ignore", 255]),
        ([1, 2, 3], 3, "count from 1", [1, 2, 3], ["--reduce-zero-label"]),
        ([0, 1, 2, 3], 3, "give the model 4 classes", [0, 1, 2], []),
        ([0, 1, 2, 254], 3, "all labels are shifted", [0, 1, 2], []),
        ([0, 38, 75], 3, "only 0, 38 and 75", [0, 1, 2], []),
    ],
)
def test_mistakes_of_numbering(data, values, classes, words, fixed_values, fixed_options):
    save_masks("faulty", values)
    result = data("faulty", "--classes", classes)
    assert words in advice(result.only())
    assert len(result.report["findings"]) == 1
    save_masks("fixed", fixed_values)
    data("fixed", "--classes", classes, *fixed_options).assert_silent()


def test_white_objects_that_are_ignored(data):
    save_masks("masks", [0, 255])
    assert "no object is ever learnt" in data("masks", "--classes", 2, "--ignore", 255).only()["message"]


def test_a_negative_value_can_be_ignored(data):
    np.save("mask.npy", regions([0, 1, 2]).astype(int) - 1)
    assert "`--ignore -1`" in advice(data("mask.npy", "--classes", 2).only())
    data("mask.npy", "--classes", 2, "--ignore", -1).assert_silent()


def test_grey_levels_of_two_bits(data):
    write(
        "mask.png", any_png(regions(range(4)).astype(int)[..., None], 2, 0, False, np.random.default_rng(0))
    )
    assert "multiplies its values by 85" in advice(data("mask.png", "--classes", 4).only())


def test_a_colour_mask_and_its_palette_twin(data):
    image = Image.fromarray(regions([0, 0, 0, 0, 1, 2]))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save("palette.png")
    image.convert("RGB").save("colour.png")
    error = data("colour.png", "--classes", 3).only()
    assert "colours, not labels" in error["message"]
    assert all(colour in advice(error) for colour in ["(0, 0, 0)", "(128, 0, 0)", "(0, 128, 0)"])
    data("palette.png", "--classes", 3).assert_silent()


def test_grey_in_three_channels(data):
    save("mask.png", np.stack([regions(range(3))] * 3, axis=-1))
    result = data("mask.png", "--classes", 3)
    assert (result.status, "3 channels" in result.only("warning")["message"]) == (0, True)


@pytest.mark.parametrize("size", [(100, 75), (333, 250)])
@pytest.mark.parametrize("method", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
def test_a_smooth_resize(data, size, method):
    def resized(values, how):
        Image.fromarray(regions(values, shape=(150, 200))).resize(size, how).save("mask.png")
        return data("mask.png", "--classes", 21, "--ignore", 255)

    assert "smeared by interpolation" in resized([0, 1, 255], method).only()["message"]
    # Here every new value is a class.
    assert "seems smeared" in resized([2, 7, 17], method).only("warning")["message"]
    resized([0, 1, 255], Image.Resampling.NEAREST).assert_silent()
    resized(range(21), Image.Resampling.NEAREST).assert_silent()


def test_thin_borders_layers_and_noise_are_not_smears(data):
    outlined = regions([0, 15])
    outlined[:, 1:][outlined[:, 1:] != outlined[:, :-1]] = 7
    layers = np.tile(np.repeat(np.arange(8, dtype=np.uint8), [30, 1, 1, 1, 1, 1, 1, 30]), (40, 1))
    noise = np.random.default_rng(0).integers(19, size=(64, 64), dtype=np.uint8)
    data(
        save("a.png", outlined), save("b.png", layers), save("c.png", noise), "--classes", 19
    ).assert_silent()


def test_fractions(data):
    mask = regions([0, 1]).astype(np.float32)
    np.save("whole.npy", mask)
    np.save("blurred.npy", (3 * mask + np.roll(mask, 1, axis=1)) / 4)
    assert "smeared" in data("blurred.npy", "--classes", 2).only()["message"]
    data("whole.npy", "--classes", 2).assert_silent()


def test_jpeg(data):
    save_masks("wide", [0, 255], suffix=".jpg")
    assert "smeared by JPEG" in data("wide", "--classes", 2).only()["message"]
    assert (
        "saved as JPEG"
        in data(save("narrow.jpg", regions([0, 1]), quality=100), "--classes", 9).only("warning")["message"]
    )


def test_a_class_that_never_appears(data):
    save_masks("masks", [0, 1, 3])
    result = data("masks", "--classes", 5)
    assert (result.status, result.only("warning")["message"]) == (0, "classes 2 and 4 never appear in masks")


def test_reduce_zero_label_where_class_0_is_real(data):
    save_masks("real", range(19))
    warning = data("real", "--classes", 19, "--reduce-zero-label").only("warning")
    assert "class 0 is dropped" in warning["message"]
    assert "class 18 is never trained" in advice(warning)
    save_masks("unlabelled", range(20))
    data("unlabelled", "--classes", 19, "--reduce-zero-label").assert_silent()


def test_without_a_class_count_nothing_is_called_clean(data):
    save_masks("masks", [0, 200])
    result = data("masks")
    assert (result.status, result.report["verdict"], set(result.histogram())) == (
        2,
        "incomplete",
        {"0", "200"},
    )
    assert "--classes N" in result.text


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_labels_divided_by_255_are_not_called_smeared(data, dtype):
    np.save("a.npy", regions(range(4)).astype(dtype) / 255)
    result = data("a.npy", "--classes", 4)
    assert "divided by 255" in advice(result.only())
    assert "smeared" not in result.text
