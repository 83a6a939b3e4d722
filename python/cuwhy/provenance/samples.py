"""From a bad value on the device back to its batch, its sample and its file, by comparing contents."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import torch
from torch import Tensor

from cuwhy.native.facts import Fact, fact
from cuwhy.provenance import containers, label_lists, neighbours
from cuwhy.provenance.sources import coco, files, loading, rows

# Fewer elements than this may be equal but for a shift by chance.
ENOUGH_FOR_A_SHIFT = 16
MOST_FILES = 16


@dataclasses.dataclass
class Origin:
    sample: str | Fact
    files: list[str]
    notes: list[Fact]
    help: list[Fact] = dataclasses.field(default_factory=list)  # Better than what the values alone suggest.
    line: int = 0  # In the first of the files.
    # Where it was found, and what the program had added to it.
    batch: loading.Batch | None = None
    part: str | None = None
    shift: float = 0

    @property
    def is_numbered(self) -> bool:
        return self.batch is not None and self.batch.is_numbered

    def evidence(self) -> dict[str, Any]:
        return {"sample": self.sample, "files": self.files, **({"line": self.line} if self.line else {})}


def flat_position(shape: torch.Size, position: tuple[int, ...]) -> int:
    flat = 0
    for size, coordinate in zip(shape, position):
        flat = flat * size + coordinate
    return flat


def is_source(loaded: Tensor, values: Tensor, flat: int, allow_shift: bool) -> bool:
    if loaded.numel() != values.numel() or loaded.is_complex():
        return False
    loaded, values = loaded.reshape(-1).to(values.dtype), values.reshape(-1)
    if not allow_shift:
        return bool(((loaded == values) | (loaded.isnan() & values.isnan())).all())
    shifts = values - loaded
    agrees = (shifts == shifts[flat]).float()
    # Any two masks that are mostly background agree in that.
    foreground = agrees[loaded != loaded.mode().values]
    return len(values) >= ENOUGH_FOR_A_SHIFT and bool(agrees.mean() > 0.9) and bool(foreground.mean() > 0.9)


def in_stacked(batch: loading.Batch, values: Tensor, position: tuple[int, ...]) -> Origin | None:
    flat = flat_position(values.shape, position)
    for allow_shift in (False, True):
        for name, loaded, _, _ in batch.tensors:
            crops, rest = divmod(len(loaded) if loaded.dim() else 0, len(batch.samples))
            # A data set of images or volumes may cut several crops from each.
            is_stacked = not rest and (crops == 1 or (crops > 1 and loaded.dim() >= 4))
            if is_stacked and is_source(loaded, values, flat, allow_shift):
                row, within = divmod(flat, loaded[0].numel())
                return origin_in(batch, row // crops, name, loaded[row], within, values[position].item())
    return None


def in_listed(batch: loading.Batch, values: Tensor, position: tuple[int, ...]) -> Origin | None:
    """The batch has a tensor for each sample, and those were padded at their ends and stacked later."""
    if values.shape[:1] != (len(batch.samples),) or values.dim() < 2:
        return None
    row, inner = position[0], position[1:]
    for part in batch.tensors:
        if part.row_among(len(batch.samples)) != (row, len(batch.samples)):
            continue
        shape = (1,) * len(inner) + tuple(part.value.shape)
        shape = shape[len(shape) - len(inner) :]
        if all(coordinate < size for coordinate, size in zip(inner, shape)):
            corner = values[row][tuple(slice(size) for size in shape)]
            within = flat_position(torch.Size(shape), inner)
            if corner.shape == shape and is_source(part.value, corner, within, allow_shift=False):
                return origin_in(batch, row, part.name, part.value, within, values[position].item())
    return None


def in_rearranged(batch: loading.Batch, values: Tensor, position: tuple[int, ...]) -> Origin | None:
    flat = flat_position(values.shape, position)
    for name, loaded, _, _ in batch.tensors:
        is_stacked = loaded.shape[:1] == (len(batch.samples),) and loaded.numel() <= 4 * values.numel()
        there = neighbours.place_of(values.reshape(-1), flat, loaded) if is_stacked else None
        if there is not None:
            row, within = divmod(there, loaded[0].numel())
            return origin_in(batch, row, name, loaded[row], within, values[position].item())
    return None


def in_label_lists(values: Tensor, value: float) -> Origin | None:
    """A detector gives each object's class to the anchors or proposals near it, so only the values remain."""
    lists = list(reversed(label_lists.latest))
    known = {label for entry in lists for label in entry.labels}
    # The others are its marks for the background, and for what to ignore.
    if values.is_floating_point() or len(set(values.unique().tolist()) - known) > 2:
        return None
    entry = next((entry for entry in lists if value in entry.labels), None)
    if entry is None:
        return None
    position = entry.labels.index(int(value))
    paths = [os.path.abspath(text) for text in entry.texts if files.can_read(text) and os.path.isfile(text)]
    if entry.row is not None:
        opened, is_own = loading.files_of(entry.key, entry.row)
        paths = list(dict.fromkeys(paths + opened)) if is_own else paths
    note = fact("batch.holds-label", name=entry.name, position=position)
    origin = Origin(entry.sample, [], [note])
    annotation = coco.find(paths, entry.labels, position)
    if annotation is not None:
        origin.files = [annotation.file]
        origin.notes.append(annotation.story)
        origin.help = [fact("advice.all-categories", count=annotation.categories)]
    elif paths:
        origin.notes = [fact("batch.with-sample", note=note, path=paths[0])]
    return origin


def trace(values: Tensor, position: tuple[int, ...], is_label: bool) -> Origin | None:
    for search in (in_stacked, in_listed, in_rearranged):
        for batch in reversed(list(loading.latest)):
            origin = search(batch, values, position)
            if origin is not None:
                return origin
    return in_label_lists(values, values[position].item()) if is_label else None


def reduces_zero_label(batch: loading.Batch) -> bool:
    """An option of OpenMMLab's data sets and of others after them: 0 is ignored, and k becomes k - 1."""
    parts = containers.parts_of("dataset", batch.dataset(), depth=5)
    return any(part.value is True and "reduce_zero_label" in part.name for part in parts)


def origin_in(batch: loading.Batch, row: int, name: str, sample: Tensor, within: int, value: float) -> Origin:
    sample = sample.double().reshape(-1)
    held = sample[within].item()
    origin = Origin(
        str(batch.samples[row]), [], [], batch=batch, part=name, shift=value - held if held == held else 0
    )
    if held != value and held == held:
        before, after = files.number_text(held), files.number_text(value)
        origin.notes.append(fact("batch.changed-later", name=name, before=before, after=after))
    paths, is_own = loading.files_of(batch.key, containers.Place(row, len(batch.samples)))
    if paths:
        # It needs NumPy, which a program that reads no files may lack.
        from cuwhy.provenance.sources import masks

        source = masks.find(paths[:MOST_FILES], sample.numpy(), within, is_own, reduces_zero_label(batch))
        if source is not None:
            origin.files = source.files
            origin.notes += source.notes
    in_file = (
        None if origin.files or not batch.is_numbered else rows.find(batch.dataset(), batch.samples[row])
    )
    if in_file is not None:
        origin.files, origin.line = [in_file[0]], in_file[1]
    return origin
