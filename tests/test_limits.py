"""Past its limits, each reader refuses by name, under a cap on memory and on processor time."""

import gzip
import io
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

sys.path += [str(Path(__file__).parent / folder) for folder in ("bundles", "data")]

from bundle_format import SAMPLES, compress, framed, pack, unpack
from label_files import png

MIB = 1 << 20
GIB = 1 << 30


@pytest.fixture
def capped(cuwhy_path, tmp_path):
    """capped(arguments..., memory=bytes, seconds=n) -> the exit status and the text."""

    def run(*arguments, memory=512 * MIB, seconds=5):
        caps = ["prlimit", f"--as={memory}", f"--cpu={seconds}", "--core=0"]
        environment = {**os.environ, "CUWHY_THREADS": "1"}
        command = [*caps, cuwhy_path, *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, errors="replace", timeout=300, cwd=tmp_path, env=environment
        )
        return result.returncode, " ".join(result.stderr.split())

    return run


@pytest.fixture
def place(tmp_path):
    """place(name, content) -> name. A number stands for that many zeros, which take no room on the disk."""

    def write(name, content):
        with (tmp_path / name).open("wb") as file:
            if isinstance(content, int):
                file.truncate(content)
            else:
                file.write(content.encode() if isinstance(content, str) else content)
        return name

    yield write
    for path in tmp_path.iterdir():
        if path.stat().st_size > MIB:
            path.unlink()


def assert_refused(outcome, status, words):
    assert (outcome[0], words in outcome[1]) == (status, True), outcome[1][:2000]


def deflate_bomb(head=b"", filling=b"\0"):
    """DEFLATE data that gives `head` and then 8 GiB."""
    packer = zlib.compressobj(9, wbits=-15)
    start = packer.compress(head) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(filling * (4 * MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    return start + block * 2048 + packer.flush()


def gzip_bomb(head=b"", filling=b"\0"):
    return gzip.compress(b"")[:10] + deflate_bomb(head, filling) + bytes(8)


def zstd_bomb():
    """64 GiB of zeros."""
    return compress(bytes(16 * MIB)) * 4096


LOGS = {
    "gzip bomb": (lambda: gzip_bomb(filling=b" "), "grows more than 700 times"),
    "gzip bomb in UTF-16": (lambda: gzip_bomb(b"\xff\xfe", b"a"), "grows more than 700 times"),
    "gzip bomb in gzip": (lambda: gzip.compress(gzip_bomb()), "packed with gzip twice"),
    "zstd bomb": (zstd_bomb, "packed with zstd"),
    "notebook bomb": (lambda: gzip_bomb(b'{"cells": ["', b"A"), "has more than 32.00 MiB"),
    "deep notebook": (lambda: '{"cells": ' + "[" * 10**6, "nests more than 200 levels"),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log(capped, place, name):
    make, words = LOGS[name]
    assert_refused(capped("triage", place("log", make()), seconds=10), 2, words)


def npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
    return file.getvalue()


def npz_bomb(claimed_size):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mask.npy", deflate_bomb(npy_header((8, 8))))
        # The directory is written from this entry when the archive closes.
        entry = archive.getinfo("mask.npy")
        entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, claimed_size
    # The member's own header must agree: it is packed, and leaves its sizes to the directory.
    return file.getvalue()[:6] + struct.pack("<HH", 8, zipfile.ZIP_DEFLATED) + file.getvalue()[10:]


def nifti(*lengths):
    header = nibabel.Nifti1Image(np.zeros((2, 2), np.uint8), np.eye(4)).to_bytes()[:352]
    return header[:40] + struct.pack("<4h", 3, *lengths) + header[48:]


def jpeg_claiming(side, **options):
    file = io.BytesIO()
    Image.new("L", (24, 16)).save(file, "JPEG", **options)
    return file.getvalue().replace(struct.pack(">BHH", 8, 16, 24), struct.pack(">BHH", 8, side, side))


def jpeg_with_scans(count):
    whole = jpeg_claiming(16, progressive=True)
    return whole[:-2] + whole[whole.rindex(b"\xff\xda") : -2] * count + whole[-2:]


OVER_2_GIB = "larger than the limit of 2.00 GiB"
LABELS = {
    "large.png": (lambda: 2 * GIB + 1, OVER_2_GIB),
    "large.json": (lambda: 2 * GIB + 1, OVER_2_GIB),
    "large.txt": (lambda: 256 * MIB + 1, "larger than the limit of 256.00 MiB"),
    "bomb.png": (lambda: png(1 << 16, 1 << 16, 8, 0, b"\x78\xda" + deflate_bomb()), OVER_2_GIB),
    "hidden_bomb.png": (lambda: png(8, 8, 8, 0, b"\x78\xda" + deflate_bomb()), "data is damaged"),
    "bomb.npz": (lambda: npz_bomb(8 * GIB), OVER_2_GIB),
    "hidden_bomb.npz": (lambda: npz_bomb(200), "data is damaged"),
    "bomb.nii.gz": (lambda: gzip_bomb(nifti(2048, 2048, 2048)), "not enough memory"),
    "large.nii": (lambda: nifti(2048, 2048, 2048), OVER_2_GIB),
    "large.npy": (lambda: npy_header((1 << 40, 1 << 40)), OVER_2_GIB),
    "axes.npy": (lambda: npy_header((1,) * 65) + b"\0", "header is damaged"),
    "large.jpg": (lambda: jpeg_claiming(65000), OVER_2_GIB),
    "bomb.jpg": (lambda: jpeg_claiming(46000), "far too short for the size"),
    "progressive_bomb.jpg": (lambda: jpeg_claiming(46000, progressive=True), "far too short for the size"),
    "scans.jpg": (lambda: jpeg_with_scans(500), "too many scans"),
    "deep.json": (lambda: '{"annotations": ' + "[" * 10**6, "nested more than 64 levels"),
    "categories.json": (lambda: '{"categories": [' + "{}," * 10**7, "limit of 1,048,576 categories"),
    "ids.json": (lambda: '{"annotations": [{' + '"category_id":1,' * (2 * MIB), "limit of 1,048,576"),
}


@pytest.mark.parametrize("name", LABELS)
def test_a_label_file(capped, place, name):
    make, words = LABELS[name]
    assert_refused(capped("data", place(name, make()), "--classes", 2), 2, words)


def test_gzip_data_is_unpacked_only_up_to_the_limit(capped, place):
    bomb = place("bomb.nii.gz", gzip_bomb(nifti(8, 8, 8)))
    assert_refused(
        capped("data", bomb, "--classes", 2, memory=2 * GIB + 256 * MIB, seconds=20), 2, OVER_2_GIB
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: "\n" * (32 * MIB) + "7 0 0 1 1",
        lambda: "7" + " 0" * (16 * MIB),
        lambda: "".join(f"{number}.5 0 0 1 1\n" for number in range(2 * MIB)),
    ],
    ids=["lines", "fields", "labels"],
)
def test_yolo_text_takes_no_more_memory_than_its_file(capped, place, make):
    status, text = capped("data", place("a.txt", make()), "--classes", 2, memory=128 * MIB)
    assert (status, "holds labels outside the 2 classes" in text) == (1, True), text[:2000]


def test_a_list_of_names(capped, place):
    paths = place("a.txt", "0 0 0 1 1"), place("classes.txt", "a\n" * (2**24 + 1))
    assert_refused(capped("data", *paths), 2, "more than the limit of 16,777,216 entries")


YAML_LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
CONFIGS = {
    "large.py": (4 * MIB + 1, "larger than the limit of 4.00 MiB"),
    "large.yaml": (4 * MIB + 1, "larger than the limit of 4.00 MiB"),
    "tokens.py": ("a = [" + "1," * MIB + "]", "over a million tokens"),
    "deep.py": ("a = " + "[" * 10**5 + "]" * 10**5, "nested over 100 deep"),
    "deep.yaml": ("a: " + "[" * 10**6, "nested over 100 deep"),
    "deep.json": ('{"a": ' * 10**5, "nested over 100 deep"),
    "laughs.py": ("a = [1]\nfor i in range(60):\n    a = [a, a]", "over 500,000 values"),
    "laughs.yaml": (YAML_LAUGHS, "over 500,000 values"),
    "loops.py": ("r = range(9999)\nfor i in r:\n    for j in r:\n        a = r", "20 million steps"),
    "bases.py": ("_base_ = ['bases.py'] * 2", "over 32 deep or 256 in all"),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config(capped, place, name):
    content, words = CONFIGS[name]
    assert_refused(capped("data", "--config", place(name, content)), 2, words)


DOTTED_KEY = "a." * 2000 + "a"
SUPPRESSIONS = {
    "large": (GIB, "limit of 1 MiB"),
    "long line": ("a." * 10**5 + "a = 1", "limit of 4096 bytes"),
    "deep keys": (f"[{DOTTED_KEY}]\n{DOTTED_KEY} = 1", "nests more than 8 levels"),
    "deep keys in deep lists": (f"{DOTTED_KEY} = [\n{{" * 120 + "}]" * 120, "nested value depth of 8"),
}


@pytest.mark.parametrize("name", SUPPRESSIONS)
def test_a_suppression_file(capped, place, name):
    content, words = SUPPRESSIONS[name]
    assert_refused(capped("run", "--suppress", place("list.toml", content), "true"), 125, words)


def sample_with(**changes):
    manifest, data = unpack(SAMPLES / "kernel_version_1.cuwhy")
    if body := changes.pop("body", ""):
        text = f".version 8.0 .target sm_80 .address_size 64 .entry k() {{ {body} }}".encode()
        changes.update(kernel="k", ptx={"offset": len(data), "size": len(text)})
        data += text
    manifest["launch"].update(changes)
    return pack(manifest, data)


BUNDLES = {
    "bomb": (lambda: framed(zstd_bomb(), 100, 64 * GIB), "claims more than a bundle may hold"),
    "hidden bomb": (lambda: framed(zstd_bomb(), 100, 100), "unpacks to more than its header says"),
    "bomb at the limit": (lambda: framed(zstd_bomb(), 100, GIB), "not enough memory to unpack it"),
    "long manifest": (lambda: pack(b" " * (16 * MIB + 1), b""), "claims more than a bundle may hold"),
    "deep manifest": (lambda: pack(b"[" * 10**6, b""), "nests more than 32 deep"),
    "wide manifest": (lambda: pack(dict.fromkeys(range(10**5)), b""), "more than 256 keys"),
    "allocations": (lambda: sample_with(allocations=[{}] * 32769), "more than 32768 allocations"),
    "deep blocks": (lambda: sample_with(body="{" * 10**6 + "}" * 10**6), "at most 64 levels"),
    "deep operands": (lambda: sample_with(body="mov.b32 " + "(" * 10**6), "at most 64 levels"),
    "registers": (lambda: sample_with(body=".reg .b32 %r<999999999>;"), "at most 4194304 registers"),
    "array": (lambda: sample_with(body=".local .b8 a[1000000][1000000];"), "at most 256 GiB"),
}


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_and_its_ptx(capped, place, name):
    make, words = BUNDLES[name]
    assert_refused(capped("replay", place("a.cuwhy", make())), 125, words)


def test_a_ptx_function_without_end(capped, place):
    bundle = place("a.cuwhy", sample_with(body="add.s32 a,a,1;" * (5 * MIB)))
    outcome = capped("replay", bundle, memory=3 * GIB, seconds=20)
    assert_refused(outcome, 125, "more than the limit of 16777216 names and numbers")


def fat_binary(kind, flag, payload, claimed_size):
    image = struct.pack("<HHIQI8xI8xQ8xQ", kind, 0, 64, len(payload), len(payload), 80, flag, claimed_size)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(image) + len(payload)) + image + payload


def lz4_bomb():
    """One letter, and a match that repeats it for 1.5 GiB."""
    return b"\x1fa\x01\x00" + b"\xff" * (6 * MIB) + b"\x00\x50aaaaa"


PTX, MACHINE_CODE, LZ4, ZSTD = 1, 2, 0x2000, 0x8000
FAT_BINARIES = {
    "LZ4 bomb": (LZ4, lz4_bomb, 3 * GIB // 2, "the limit is 1.00 GiB"),
    "zstd bomb": (ZSTD, zstd_bomb, 64 * GIB, "the limit is 1.00 GiB"),
    "hidden LZ4 bomb": (LZ4, lz4_bomb, 1000, "compressed data is damaged"),
    "hidden zstd bomb": (ZSTD, zstd_bomb, 1000, "compressed data is damaged"),
    "LZ4 boast": (LZ4, lambda: b"\x10a", GIB, "compressed data is damaged"),
    "zstd boast": (ZSTD, lambda: compress(b"a"), GIB, "compressed data is damaged"),
}
LOAD_AND_LAUNCH = """
from ctypes import CDLL, byref, c_void_p
cuda, context, module, kernel = CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p()
cuda.cuInit(0)
cuda.cuCtxCreate_v2(byref(context), 0, 0)
cuda.cuModuleLoad(byref(module), b"a.fatbin")
cuda.cuModuleGetFunction(byref(kernel), module, b"k")
"""


@pytest.mark.parametrize("name", FAT_BINARIES)
def test_a_fat_binary(capped, place, name):
    flag, make, claimed_size, words = FAT_BINARIES[name]
    place("a.fatbin", fat_binary(PTX, flag, make(), claimed_size))
    assert_refused(capped("run", sys.executable, "-c", LOAD_AND_LAUNCH, memory=GIB), 125, words)

    # doctor needs only the headers.
    place("a.fatbin", fat_binary(MACHINE_CODE, flag, make(), claimed_size))
    status, text = capped("doctor", "a.fatbin", "--gpu-arch", "7.0", "--driver", "12.2")
    assert (status, "it has machine code for sm_80" in text) == (1, True), text


def elf(sections, count=None):
    """A library of (name, type, link, contents). As in an object with many, entry 0 holds their count."""
    names = b"".join(b"\0" + name for name, *_ in sections) + b"\0"
    body, entries = b"", [struct.pack("<32xQI20x", count or len(sections) + 2, len(sections) + 1)]
    for name, kind, link, contents in [*sections, (b"", 3, 0, names)]:
        offset = names.index(name + b"\0")
        entries.append(struct.pack("<II16xQQI20x", offset, kind, 64 + len(body), len(contents), link))
        body += contents
    header = struct.pack("<HHI16xQ4xH4xHHH", 3, 62, 1, 64 + len(body), 64, 64, 0, 0xFFFF)
    return b"\x7fELF\2\1\1".ljust(16, b"\0") + header + body + b"".join(entries)


DOCTOR = ("doctor", "--gpu-arch", "7.0", "--driver", "12.2")
GPU_CODE = (b".nv_fatbin", 1, 0, fat_binary(MACHINE_CODE, 0, b"code", 4))


def test_an_elf_file_with_too_many_sections(capped, place):
    assert_refused(capped(*DOCTOR, place("a.so", elf([], count=1 << 60))), 1, "the limit is 4194304")


def test_gpu_code_is_found_where_the_sections_are_counted_outside_the_header(capped, place):
    assert_refused(capped(*DOCTOR, place("a.so", elf([GPU_CODE]))), 1, "it has machine code for sm_80")


def test_an_elf_file_without_sections_is_not_clean(capped, place):
    whole = elf([GPU_CODE])
    stripped = place("a.so", whole[:40] + bytes(8) + whole[48:])
    assert_refused(capped(*DOCTOR, stripped), 2, "its table of sections was removed")


def test_symbols_that_share_a_name_without_end(capped, place):
    symbols = struct.pack("<IBxH16x", 0, 0x12, 1) * 200_000
    library = elf([(b".dynstr", 3, 0, b"a" * (16 * MIB)), (b".dynsym", 11, 1, symbols), GPU_CODE])
    assert_refused(capped(*DOCTOR, place("a.so", library)), 1, "it has machine code for sm_80")


def test_folders_that_nest_too_deep(capped, tmp_path):
    tmp_path.joinpath(*"a" * 70).mkdir(parents=True)
    assert_refused(capped(*DOCTOR, "a"), 2, "lies past the limits of a search")


def test_an_interpreter_that_prints_without_end(capped, place, tmp_path):
    (tmp_path / place("python", "#!/bin/sh\nexec yes")).chmod(0o755)
    assert_refused(capped(*DOCTOR, "--python", "./python"), 2, "it prints without end")
