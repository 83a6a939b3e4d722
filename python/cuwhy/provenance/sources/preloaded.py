"""From a sample to its rows in the NumPy files that its data set has loaded whole."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from torch import Tensor
from torch.utils.data import TensorDataset

from cuwhy.boot import opened
from cuwhy.provenance.sources import entries, files

MOST_ELEMENTS = 1 << 26

# A scan asks for a thousand samples. An entry may go stale, so `holder_of` compares the row again.
_paths: dict[tuple[int, int, int], list[str]] = {}


@functools.lru_cache(maxsize=1)
def unpacked(path: str, _changed_at: int) -> list[Any]:
    return files.arrays_in(path)


def arrays_in(path: str) -> list[Any]:
    """Empty if the file is gone or damaged, or holds objects. A plain array is read only as it is used."""
    import numpy

    with contextlib.suppress(OSError, ValueError, EOFError):
        if path.lower().endswith(".npy"):
            return [numpy.load(path, mmap_mode="r", allow_pickle=False)]
        return unpacked(path, os.stat(path).st_mtime_ns)
    return []


def is_copy(copy: Any, array: Any) -> bool:
    """It may have another type, and more or fewer axes of size 1."""
    import numpy

    from cuwhy.provenance.sources.masks import same

    if array.dtype.kind not in "biuf" or array.size > MOST_ELEMENTS:
        return False
    copy = numpy.asarray(copy)
    if copy.size != array.size:
        return False
    # Another file's NaNs may be cast to integers here.
    with numpy.errstate(all="ignore"):
        return bool(same(copy.reshape(-1), array.astype(copy.dtype).reshape(-1)).all())


def members_of(dataset: Any, index: int) -> list[tuple[Any, int]]:
    """The arrays of which the sample is a row, with its number in each."""
    if isinstance(dataset, TensorDataset):
        members = [(each, index) for each in dataset.tensors]
    else:
        members = [(dataset, index), *((each, row) for _, each, row, _ in entries.members_of(dataset, index))]
    return [
        (each, row)
        for each, row in members
        if (type(each) is Tensor and not each.is_cuda)
        or (type(each) is list and isinstance(each[row], (int, float)))
        or entries.is_a(each, "numpy", "ndarray")
    ]


def paths_of(member: Any) -> list[str]:
    """The files that it is a copy of."""
    key = id(member), len(member), len(opened.arrays)
    if key not in _paths:
        _paths[key] = [
            path
            for path in list(opened.arrays)
            if any(each.shape[:1] == (len(member),) and is_copy(member, each) for each in arrays_in(path))
        ]
    return _paths[key]


def rows_of(dataset: Any, sample: int) -> list[tuple[str, int]]:
    members = members_of(*entries.innermost(dataset, sample)) if opened.arrays else []
    return list(dict.fromkeys((path, row) for member, row in members for path in paths_of(member)))


def holder_of(sample: Tensor, rows: list[tuple[str, int]]) -> tuple[str, int] | None:
    """The only one of these rows that `sample` is a copy of."""
    holders = [
        (path, row)
        for path, row in rows
        if any(
            each.ndim and row < len(each) and is_copy(sample, each[row : row + 1]) for each in arrays_in(path)
        )
    ]
    return holders[0] if len(holders) == 1 else None
