"""Reads the numbers in a data file, with the program's own libraries. Nothing in a file is executed."""

from __future__ import annotations

import os
import re
from typing import Any

from cuwhy.boot.opened import ARRAYS
from cuwhy.provenance.sources import tables

NUMBER = re.compile(r"(?<![A-Za-z0-9_.])-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
IMAGES = (".png", ".bmp", ".gif", ".tif", ".tiff", ".jpg", ".jpeg", ".pgm", ".ppm", ".webp")
VOLUMES = (".nii", ".nii.gz")
TEXTS = (".txt", ".csv", ".tsv", ".json")
LARGEST_FILE = 64 << 20
LARGEST_TEXT = 1 << 20
MOST_VOXELS = 1 << 28


def can_read(path: str) -> bool:
    return path.lower().endswith(ARRAYS + IMAGES + VOLUMES + TEXTS)


def number_text(value: Any) -> str:
    """An id or a label keeps all its digits."""
    number = float(value)
    return str(int(value)) if number.is_integer() and abs(number) < 2**63 else f"{number:g}"


def read_image(path: str) -> Any:
    import numpy

    try:
        from PIL import Image
    except ImportError:
        import cv2

        return cv2.imread(path, cv2.IMREAD_UNCHANGED)
    with Image.open(path) as image:
        return numpy.array(image)


def read_volume(path: str) -> list[Any]:
    import nibabel
    import numpy

    volume: Any = nibabel.load(path)
    stored = volume.dataobj
    return [numpy.asarray(stored)] if numpy.prod(stored.shape, dtype=float) <= MOST_VOXELS else []


def arrays_in(path: str) -> list[Any]:
    """Empty if the file is gone, too large or damaged."""
    suffix = os.path.splitext(path)[1].lower()
    try:
        import numpy

        if os.path.getsize(path) > (LARGEST_TEXT if suffix in TEXTS else LARGEST_FILE):
            return []
        if suffix in TEXTS:
            with tables.open_text(path) as file:
                return [numpy.array([float(number) for number in NUMBER.findall(file.read())])]
        if path.lower().endswith(VOLUMES):
            return read_volume(path)
        if suffix in IMAGES:
            return [numpy.asarray(read_image(path))]
        loaded = numpy.load(path, allow_pickle=False)
        return [loaded] if isinstance(loaded, numpy.ndarray) else [loaded[name] for name in loaded.files]
    except Exception:
        # Each library has errors of its own, and none may hide the fault that we are explaining.
        return []


def only_line_with(path: str, value: float) -> tuple[int, str] | None:
    """In a text file."""
    if not path.lower().endswith(TEXTS):
        return None
    with tables.open_text(path) as file:
        lines = [
            (number, line.strip())
            for number, line in enumerate(file, 1)
            if tables.key_of(value) in map(tables.key_of, NUMBER.findall(line))
        ]
    return lines[0] if len(lines) == 1 else None
