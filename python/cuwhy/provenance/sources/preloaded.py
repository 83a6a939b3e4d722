"""From a sample to its rows in the NumPy files that its data set has loaded whole."""

from __future__ import annotations

import contextlib
from typing import Any

from torch import Tensor
from torch.utils.data import TensorDataset

from cuwhy.boot import opened
from cuwhy.provenance.sources import entries, files

MOST_ELEMENTS = 1 << 26


def arrays_in(path: str) -> list[Any]:
    """Only those that match a data set's in shape are ever read."""
    import numpy

    if path.lower().endswith(".npy"):
        # It may be gone, damaged or hold objects.
        with contextlib.suppress(OSError, ValueError, EOFError):
            return [numpy.load(path, mmap_mode="r", allow_pickle=False)]
    return files.arrays_in(path)


def is_copy(copy: Any, array: Any) -> bool:
    """It may have another type, and more or fewer axes of size 1."""
    import numpy

    from cuwhy.provenance.sources.masks import same

    if array.dtype.kind not in "biuf" or array.size > MOST_ELEMENTS:
        return False
    copy = numpy.asarray(copy)
    return copy.size == array.size and bool(
        same(copy.reshape(-1), array.astype(copy.dtype).reshape(-1)).all()
    )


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


class Search:
    """It remembers comparisons, so the data sets must not change during its life."""

    def __init__(self) -> None:
        self._paths: dict[int, list[str]] = {}  # By a member's id.

    def rows_of(self, dataset: Any, sample: int) -> list[tuple[str, int]]:
        """A file and a row for each member that is a copy of exactly one file."""
        rows = []
        for member, row in members_of(*entries.innermost(dataset, sample)) if opened.arrays else ():
            if id(member) not in self._paths:
                self._paths[id(member)] = [
                    path
                    for path in list(opened.arrays)
                    if any(
                        each.shape[:1] == (len(member),) and is_copy(member, each) for each in arrays_in(path)
                    )
                ]
            rows += [(path, row) for path in self._paths[id(member)] if len(self._paths[id(member)]) == 1]
        return rows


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
