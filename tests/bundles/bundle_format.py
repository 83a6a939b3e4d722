"""Reads and writes bundles from schema/bundle.md alone, and with none of cuwhy's code."""

import ctypes
import json
import struct
import zlib
from pathlib import Path

MAGIC = b"\x89cuwhy\r\n"
HEADER = struct.Struct("<8sIIQQQ")
SAMPLES = Path(__file__).parent / "samples"
SAME_FAULT = "the replay met the same fault as the saved run"

zstd = ctypes.CDLL("libzstd.so.1")
zstd.ZSTD_compress.restype = zstd.ZSTD_decompress.restype = ctypes.c_size_t


def through_zstd(function, source, room, *level):
    target = ctypes.create_string_buffer(room)
    size = function(target, ctypes.c_size_t(room), source, ctypes.c_size_t(len(source)), *level)
    assert size <= room
    return ctypes.string_at(target, size)


def compress(content):
    return through_zstd(zstd.ZSTD_compress, content, 2 * len(content) + 100, 3)


def framed(frame, manifest_size, data_size):
    sizes = (len(frame), manifest_size, data_size)
    return HEADER.pack(MAGIC, 1, zlib.crc32(frame + struct.pack("<QQQ", *sizes)), *sizes) + frame


def pack(manifest, data):
    text = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    return framed(compress(text + bytes(data)), len(text), len(data))


def unpack(path):
    """The manifest and the data."""
    content = Path(path).read_bytes()
    *_, manifest_size, data_size = HEADER.unpack_from(content)
    frame = content[HEADER.size :]
    assert framed(frame, manifest_size, data_size) == content
    plain = through_zstd(zstd.ZSTD_decompress, frame, manifest_size + data_size)
    return json.loads(plain[:manifest_size]), bytearray(plain[manifest_size:])
