"""cuwhy reads the values that each format's usual Python library reads."""

import collections
import gzip
import io
import itertools
import struct
import zlib
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from label_files import any_png, png, regions, save, write
from PIL import Image

INTEGERS = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8"]


def number(text):
    return int(text) if text.lstrip("-").isdigit() else text if text == "nan" else np.float32(text).item()


def comparable(value):
    if isinstance(value, float) and not value.is_integer():
        return "nan" if np.isnan(value) else np.float32(value).item()
    return int(value)


def assert_agrees(data, arrays):
    """With one class, every value but 0 is bad, so the report gives positions as well as counts."""
    result = data(*arrays, "--classes", 1)
    assert result.unread == {}
    expected = collections.Counter(comparable(v) for array in arrays.values() for v in array.ravel().tolist())
    found = collections.Counter()
    for value, count in result.histogram().items():
        found[number(value)] += count
    assert found == expected
    named = collections.Counter()
    for evidence in result.evidence:
        [path] = evidence["files"]
        assert comparable(arrays[path][tuple(evidence.get("index", []))].item()) == number(
            evidence["value"]
        ), path
        named[path] += 1
    assert named == {path: min(8, len(np.unique(a[a != 0]))) for path, a in arrays.items() if a.any()}


def samples_of(dtype, seed, shape=(5, 7, 9)):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        edges = [-1, 0.5, 255, np.nan, np.inf, -0.0, np.finfo(np.float16).smallest_subnormal]
    else:
        edges = [1] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max, 1, 100]
    values = np.array([0, *edges], dtype)
    random = np.random.default_rng(seed)
    size = int(np.prod(shape))
    runs = np.repeat(random.integers(len(values), size=size), random.choice([1, 2, 9, 40], size))
    return values[runs[:size]].reshape(shape)


@pytest.mark.parametrize(
    ("colour_type", "depth"),
    [
        (0, 1),
        (0, 2),
        (0, 4),
        (0, 8),
        (0, 16),
        (3, 1),
        (3, 2),
        (3, 4),
        (3, 8),
        *itertools.product([2, 4, 6], [8, 16]),
    ],
)
def test_png_of_every_form(data, colour_type, depth):
    random = np.random.default_rng(depth + 100 * colour_type)
    arrays = {}
    for shape, interlaced in itertools.product([(1, 1), (1, 9), (9, 2), (5, 13), (40, 131)], [False, True]):
        levels = random.integers(1 << depth, size=6)
        grey = levels[regions(range(6), depth, (40, 131))[: shape[0], : shape[1]]]
        grey[random.random(shape) < 0.02] = levels[0]
        planes = [grey] * (3 if colour_type in (2, 6) else 1) + [grey[::-1]] * (colour_type in (4, 6))
        path = f"{len(arrays)}.png"
        write(path, any_png(np.stack(planes, axis=-1), depth, colour_type, interlaced, random))
        arrays[path] = np.atleast_3d(np.array(Image.open(path)))[..., 0]
    assert_agrees(data, arrays)


def test_png_as_pil_saves_it(data):
    mask = regions(range(12), shape=(200, 300))
    images = {mode: Image.fromarray(mask).convert(mode) for mode in ["L", "P", "LA", "RGB", "RGBA"]}
    images |= {"1": Image.fromarray(mask > 5), "16": Image.fromarray(mask.astype(np.uint16) * 300)}
    for name, image in images.items():
        image.save(f"{name}.png", optimize=name == "P")
    images["P"].save("transparent.png", transparency=0)
    paths = [path.name for path in Path().glob("*.png")]
    assert_agrees(data, {path: np.atleast_3d(np.array(Image.open(path)))[..., 0] for path in paths})


@pytest.mark.parametrize(("colour_type", "depth"), [(2, 8), (2, 16), (6, 8), (6, 16)])
def test_colours_of_a_png(data, colour_type, depth):
    random = np.random.default_rng(depth)
    colours = random.integers(1 << depth, size=(4, 3 if colour_type == 2 else 4))
    write("colour.png", any_png(colours[regions(range(4))], depth, colour_type, depth == 16, random))
    pixels = np.array(Image.open("colour.png"))
    evidence = data("colour.png", "--classes", 4).evidence
    assert len(evidence) == 4
    for each in evidence:
        assert each["value"] == str(tuple(pixels[tuple(each["index"])][:3].tolist()))


def test_jpeg(data):
    mask = regions([0, 100, 255])
    save("grey.jpg", mask)
    save("progressive.jpg", mask, progressive=True, quality=40)
    save("three.jpg", np.stack([mask] * 3, axis=-1))
    paths = ["grey.jpg", "progressive.jpg", "three.jpg"]
    assert_agrees(data, {path: np.atleast_3d(np.array(Image.open(path)))[..., 0] for path in paths})


def test_npy_of_every_type_and_order(data):
    for seed, (code, endian, order) in enumerate(
        itertools.product(["b1", *INTEGERS, "f2", "f4", "f8"], "<>", "CF")
    ):
        with open(f"{seed}.npy", "wb") as file:
            array = np.asarray(samples_of(endian + code, seed), order=order)
            np.lib.format.write_array(file, array, version=(1 + seed % 3, 0))
    for shape in [(), (0, 3), (11,), (1, 1, 70), (2, 3, 1, 4, 5)]:
        np.save(f"axes{len(shape)}.npy", samples_of("i2", 1, shape))
    assert_agrees(data, {path.name: np.load(path) for path in Path().glob("*.npy")})


def test_a_scalar_has_no_position(data):
    np.save("one.npy", np.int64(7))
    result = data("one.npy", "--classes", 2)
    assert result.only()["causes"][0]["message"].startswith("one.npy holds 7, but")
    assert "[]" not in result.text


def test_npz(data):
    arrays = {f"{name}.npz": samples_of("i8", seed) for seed, name in enumerate(["plain", "packed", "pair"])}
    np.savez("plain.npz", arrays["plain.npz"])
    np.savez_compressed("packed.npz", anything=arrays["packed.npz"])
    np.savez_compressed("pair.npz", image=np.ones((4, 4)) / 3, label=arrays["pair.npz"])
    assert_agrees(data, arrays)


def test_nifti_of_every_type_and_version(data):
    forms = itertools.product([*INTEGERS, "f4", "f8"], "<>", [nibabel.Nifti1Image, nibabel.Nifti2Image])
    for seed, (code, endian, kind) in enumerate(forms):
        header = kind.header_class(endianness=endian)
        image = kind(samples_of(code, seed, (5, 7, 9, 2)[: 2 + seed % 3]), np.eye(4), header, dtype=code)
        if seed % 5 == 0:
            image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 50))
        nibabel.save(image, f"{seed}.nii" + ".gz" * (seed % 3 == 0))
    scaled = nibabel.Nifti1Image(regions([0, 1, 2, 5]), np.eye(4))
    scaled.header.set_slope_inter(2, -2)
    nibabel.save(scaled, "scaled.nii")
    assert nibabel.load("scaled.nii").dataobj.slope != 1
    whole = Path("1.nii").read_bytes()
    write(
        "members.nii.gz",
        gzip.compress(whole[:-10]) + gzip.compress(whole[-10:] + bytes(200_000)) + gzip.compress(b""),
    )
    assert_agrees(
        data, {path.name: np.asanyarray(nibabel.load(path).dataobj) for path in Path().glob("*.nii*")}
    )


def test_labels_that_nibabel_stored_with_a_scale(data):
    nibabel.save(nibabel.Nifti1Image(regions([0, 1, 2]) * 1.0, np.eye(4), dtype="i2"), "a.nii")
    assert (nibabel.load("a.nii").get_fdata() % 1).any()
    result = data("a.nii", "--classes", 3)
    assert (result.status, set(result.histogram())) == (0, {"0", "1", "2"})
    assert "round the labels" in result.only("warning")["help"][0]


def as_pil_reads(paths):
    return {str(path): np.atleast_3d(np.array(Image.open(path)))[..., 0] for path in paths}


def test_other_images_as_pil_saves_them(data):
    mask = regions([0, 1, 2, 9, 200], shape=(37, 51))
    images = {mode: Image.fromarray(mask).convert(mode) for mode in ["L", "P", "RGB"]}
    images["P"].putpalette(np.random.default_rng(0).bytes(768))
    images["1"] = Image.fromarray(mask > 5)
    for (mode, image), suffix in itertools.product(images.items(), ["bmp", "gif", "tif", "pnm"]):
        if (mode, suffix) != ("P", "pnm"):
            image.save(f"{mode}.{suffix}")
    for codec in ["tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"]:
        images["L"].save(f"{codec}.tif", compression=codec)
    images["1"].save("fax.tif", compression="group4")
    images["L"].save("flat.gif", interlace=False)
    images["L"].save("exact.webp", lossless=True)
    save("deep.pgm", mask.astype(np.uint16) * 300)
    write("plain.pgm", "P2\n# by hand\n3 2 18\n0 1 2\n3 17 18\n")
    write("plain.pbm", "P1 3 2\n011\n1 0 1\n")
    tifffile.imwrite("inverted.tif", mask, photometric="miniswhite")
    assert_agrees(data, as_pil_reads(Path().iterdir()))


def test_tiff_of_every_type_and_layout(data):
    layouts = [
        {"rowsperstrip": 2},
        {"tile": (16, 16), "compression": "zlib"},
        {"bigtiff": True, "byteorder": ">"},
    ]
    arrays = {}
    for seed, (code, layout) in enumerate(itertools.product([*INTEGERS, "f2", "f4", "f8"], layouts)):
        arrays[f"{seed}.tif"] = samples_of(code, seed, (5, 19, 35)[seed % 2 :])
        tifffile.imwrite(f"{seed}.tif", arrays[f"{seed}.tif"], photometric="minisblack", **layout)
    bands = samples_of("u2", 0, (5, 19, 35))
    tifffile.imwrite("bands.tif", bands, photometric="minisblack", planarconfig="separate", tile=(16, 16))
    assert_agrees(data, arrays | {"bands.tif": np.moveaxis(bands, 0, -1)})


def test_nrrd_of_every_type_and_encoding(data):
    arrays = {}
    for seed, (code, encoding) in enumerate(itertools.product([*INTEGERS, "f4", "f8"], ["raw", "gzip"])):
        path = f"{seed}.nhdr" if seed % 3 == 0 else f"{seed}.nrrd"
        nrrd.write(
            path,
            samples_of("<>"[seed % 4 // 2] + code, seed),
            {"encoding": encoding, "Segment0_Name": "a: b"},
        )
        arrays[path] = nrrd.read(path)[0]
    nrrd.write("text.nrrd", samples_of("i2", 0), {"encoding": "ascii"})
    assert_agrees(data, arrays | {"text.nrrd": samples_of("i2", 0)})


def metaimage(kind, last="LOCAL", more=""):
    array = f"DimSize = 9 7 5\nElementType = {kind}\nElementDataFile = {last}\n"
    return f"ObjectType = Image\nNDims = 3\n{more}{array}".encode()


def test_metaimage(data):
    arrays = {"a.mha": samples_of("u1", 0), "b.mha": samples_of(">i2", 1), "c.mhd": samples_of("f4", 2)}
    write("a.mha", metaimage("MET_UCHAR") + arrays["a.mha"].tobytes())
    write("b.mha", metaimage("MET_SHORT", more="BinaryDataByteOrderMSB = True\n") + arrays["b.mha"].tobytes())
    write("c.mhd", metaimage("MET_FLOAT", "c.zraw", "CompressedData = True\n").replace(b"\n", b"\r\n"))
    write("c.zraw", zlib.compress(arrays["c.mhd"].tobytes()))
    assert_agrees(data, arrays)
    assert data(".", "--classes", 2).unread == {}


@pytest.mark.parametrize(
    ("name", "reason"), [("../own.raw", "outside its own folder"), ("gone.raw", "No such file")]
)
def test_a_header_without_its_data(data, name, reason):
    write("own.raw", bytes(315))
    assert reason in data(write("in/a.mhd", metaimage("MET_UCHAR", name)), "--classes", 2).unread["in/a.mhd"]


def test_hdf5_of_every_type(data):
    arrays = {}
    for seed, code in enumerate(["b1", *INTEGERS, "f2", "f4", "f8"]):
        arrays[f"{seed}.h5"] = samples_of("<>"[seed % 2] + code, seed)
        with h5py.File(f"{seed}.h5", "w") as file:
            packing = {"compression": "gzip", "shuffle": True} if seed % 3 else {}
            file.create_dataset("case/label", data=arrays[f"{seed}.h5"], **packing)
            file["case/image"] = np.ones((4, 4)) / 3
    assert_agrees(data, arrays)


def test_what_cannot_be_read_of_an_hdf5_file_is_listed(data):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("packed_labels", data=regions([0, 1]), compression="lzf")
        file.create_dataset("huge_labels", (1 << 20, 1 << 20), "u1", chunks=(64, 64))
        file["linked_labels"] = h5py.ExternalLink("b.h5", "labels")
        file["text_labels"] = ["cat"]
        file["val_labels"] = regions([0, 7])
    result = data("a.h5", "--classes", 2)
    reasons = {"packed": "lzf", "huge": "limit", "linked": "another file", "text": "not an integer"}
    assert all(words in result.unread[f"a.h5[{name}_labels]"] for name, words in reasons.items()), result.text
    assert [(each["tensor"], each["value"]) for each in result.evidence] == [("val_labels", "7")]


def test_labels_in_the_alpha_channel(data):
    mask = regions([0, 1, 7])
    result = data(save("a.png", np.dstack([0 * mask] * 3 + [mask])), "--classes", 2)
    assert result.evidence[0]["value"] == "7"
    assert "mask[..., -1]" in result.only("warning")["help"][0]


def small_files():
    mask = regions([0, 1, 2], shape=(9, 11))
    paths = [save(f"a.{suffix}", mask) for suffix in ("png", "jpg", "tif", "bmp", "gif", "pgm", "webp")]
    np.savez_compressed("a.npz", mask)
    nrrd.write("a.nrrd", mask)
    with h5py.File("a.h5", "w") as file:
        file["label"] = mask
    files = [Path(path).read_bytes() for path in [*paths, "a.npz", "a.nrrd", "a.h5"]]
    return [
        *files,
        npy(mask),
        nibabel.Nifti1Image(mask, np.eye(4)).to_bytes(),
        metaimage("MET_UCHAR") + bytes(315),
    ]


def test_no_file_that_is_cut_short_passes(data):
    paths = [write(f"cut/{number}", whole[:-20]) for number, whole in enumerate(small_files())]
    assert set(data(*paths, "--classes", 3).unread) == set(map(str, paths))


def test_values_past_the_limit_are_still_counted(data):
    np.save("many.npy", np.concatenate([np.arange(1000) + 0.5, [1, 1, 7]]))
    result = data("many.npy", "--classes", 2)
    assert result.report["labels"][0]["others"] == 1000 - 256
    assert (result.histogram()["1"], result.histogram()["7"]) == (2, 1)


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


def test_each_unreadable_file_is_listed_and_the_scan_goes_on(data):
    good = save("masks/good.png", regions([0, 1, 7])).read_bytes()
    save("masks/other.tga", regions([0, 1]))
    nifti = nibabel.Nifti1Image(regions([0, 1]), np.eye(4)).to_bytes()
    jpeg = save("whole.jpg", regions([0, 255])).read_bytes()
    files = {
        "empty.png": (b"", "empty"),
        "text.png": (b"<html>404</html>", "not a PNG"),
        "pointer.png": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        "cut.png": (good[: len(good) // 2], "cut short"),
        "as_text.png": (good.replace(b"\r\n", b"\n"), "as text"),
        "flipped.png": (good[:20] + b"\1" + good[21:], "header is damaged"),
        "filter.png": (png(1, 1, 8, 0, zlib.compress(b"\5\0")), "filter"),
        "huge.png": (png(2**31 - 1, 2**31 - 1, 8, 0, zlib.compress(bytes(99))), "limit"),
        "boast.png": (png(40_000, 40_000, 8, 0, zlib.compress(bytes(99))), "cut short"),
        "bomb.png": (png(1, 1, 8, 0, zlib.compress(bytes(10**7))), "damaged"),
        "half.jpg": (jpeg[:-200], "JPEG"),
        "cut.npy": (npy(np.zeros(100))[:-1], "cut short"),
        "pickle.npy": (npy(np.array([{}]), allow_pickle=True), "pickled"),
        "complex.npy": (npy(np.zeros(2, complex)), "`<c16`"),
        "records.npy": (npy(np.zeros(2, "i4,f4")), "records"),
        "short.nii": (nifti[:-1], "cut short"),
        "huge.nii": (nifti[:40] + struct.pack("<8h", 7, *[30_000] * 7) + nifti[56:], "limit"),
        "cut.nii.gz": (gzip.compress(nifti)[:-30], "cut short"),
    }
    for name, (content, _) in files.items():
        write(f"masks/{name}", content)
    Path("masks/dangling.png").symlink_to("nowhere")
    result = data("masks", "--classes", 2)
    reasons = {name: reason for name, (_, reason) in files.items()}
    reasons |= {"other.tga": "nor in another format", "dangling.png": "No such file"}
    assert set(result.unread) == {f"masks/{name}" for name in reasons}
    for name, reason in reasons.items():
        assert reason in result.unread[f"masks/{name}"], name
    assert (result.status, result.evidence[0]["value"]) == (1, "7")
    without_error = data("masks", "--classes", 8)
    assert (without_error.status, without_error.report["verdict"]) == (2, "incomplete")


def test_every_damaged_file_is_read_or_listed(data):
    random = np.random.default_rng(0)
    paths = []
    for original, _ in itertools.product(small_files(), range(60)):
        content = np.frombuffer(original, np.uint8).copy()
        content[random.integers(len(content), size=2)] = random.choice([0, 1, 57, 127, 255], 2)
        paths.append(
            write(f"damaged/{len(paths)}.npy", content.tobytes()[: random.choice([None, None, len(paths)])])
        )
    result = data(*paths, "--classes", 3)
    assert 0 < len(result.unread) == len(paths) - result.report["labels"][0]["files"]
