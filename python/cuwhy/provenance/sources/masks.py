"""Which of a sample's files holds one of its values, where, and as what."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy

from cuwhy.native.facts import Fact, fact
from cuwhy.provenance.sources import files, loading

# What padding adds to a mask.
FILLERS = {0, 255, -1, -100}


class Source(NamedTuple):
    files: list[str]
    notes: list[Fact]


def same(left: Any, right: Any) -> Any:
    return (left == right) | ((left != left) & (right != right))


def place_in(path: str, array: Any, flat: int) -> Fact | list[int]:
    position = [int(coordinate) for coordinate in numpy.unravel_index(flat, array.shape)]
    if path.lower().endswith(files.IMAGES) and array.ndim == 2:
        return fact("file.pixel", row=position[0], column=position[1])
    return position


def source(path: str, array: Any, flat: int, is_exact: bool, held: float, reduces_zero: bool) -> Source:
    """Unless `is_exact`, the value may have come from any of the places that hold it."""
    stored = array.reshape(-1)[flat]
    others = int(same(array, stored).sum()) - 1
    place = place_in(path, array, flat)
    note = fact("file.holds", file=os.path.basename(path), value=files.number_text(stored), place=place)
    if others and not is_exact:
        note = fact("file.more-places", note=note, count=others)
    is_reduced = reduces_zero and stored == held + 1
    if is_reduced:
        note = fact("file.reduced", note=note, value=files.number_text(held))
    elif not same(stored, held) and loading.has_fed:
        note = fact("file.differs", note=note, value=files.number_text(held))
    elif not same(stored, held):
        note = fact("file.transformed", note=note, value=files.number_text(held))
    notes = [note]
    if is_reduced and (array == 0).any():
        notes.append(fact("file.drops-zero", percent=round(100 * float((array == 0).mean()))))
    return Source([path], notes)


def by_position(
    arrays: list[tuple[str, Any]], sample: Any, within: int, is_own: bool, reduces_zero: bool
) -> Source | None:
    held = sample[within]
    aligned = [(path, array) for path, array in arrays if array.size == sample.size]
    for path, array in aligned:
        if same(array.reshape(-1), sample).all():
            is_text = path.lower().endswith(files.TEXTS)
            return Source([path], []) if is_text else source(path, array, within, True, held, reduces_zero)
    for path, array in aligned if is_own else []:
        values = array.reshape(-1)
        # A transform that maps each value to another keeps the pattern that a value makes.
        is_mapped = len(numpy.unique(values)) <= len(numpy.unique(sample)) + 1
        if is_mapped and (same(values, values[within]) == same(sample, held)).all():
            return source(path, array, within, True, held, reduces_zero)
    return None


def by_values(arrays: list[tuple[str, Any]], sample: Any, held: float, reduces_zero: bool) -> Source | None:
    """After a crop, a flip or a resize only the values remain, perhaps moved by one."""
    present = set(numpy.unique(sample).tolist())
    kinds = [(path, array, set(numpy.unique(array).tolist())) for path, array in arrays]
    # A photograph may hold this value, among many more.
    masks = [entry for entry in kinds if len(entry[2]) <= 4 * len(present) + 16]
    masks = [entry for entry in masks if not entry[0].lower().endswith(files.TEXTS)]
    for shift in (1, 0, -1) if reduces_zero else (0, 1, -1):
        wanted = {value + shift for value in (present - FILLERS) | {held}}
        fitting = [(path, array) for path, array, stored in masks if wanted <= stored]
        if len(fitting) == 1:
            path, array = fitting[0]
            return source(path, array, int((array == held + shift).argmax()), False, held, reduces_zero)
        if fitting:
            return Source([path for path, _ in fitting], [])
    maskish = {path for path, _, _ in masks}
    holders = [
        path
        for path, array in arrays
        if (path in maskish or path.lower().endswith(files.TEXTS)) and same(array, held).any()
    ]
    return Source(holders, []) if holders else None


def find(paths: list[str], sample: Any, within: int, is_own: bool, reduces_zero: bool) -> Source | None:
    """`sample` is flat. Unless `is_own`, some of the files are other samples'."""
    arrays = [
        (path, array) for path in paths for array in files.arrays_in(path) if array.dtype.kind in "iufb"
    ]
    found = by_position(arrays, sample, within, is_own, reduces_zero)
    return found or (by_values(arrays, sample, sample[within], reduces_zero) if is_own else None)


def has_label(paths: list[str], label: float) -> bool:
    """By itself. Among other numbers, it may be there by chance."""
    arrays = [array for path in paths for array in files.arrays_in(path) if array.dtype.kind in "iufb"]
    return any(array.size == 1 and same(array, label).all() for array in arrays)
