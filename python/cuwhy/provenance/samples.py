"""Finds a tensor's element in the latest batches by their contents."""

from __future__ import annotations

import itertools
import math
import os
from typing import Any, Sequence

import torch
from torch import Tensor

from cuwhy.native.facts import fact
from cuwhy.provenance import containers, label_lists, neighbours
from cuwhy.provenance.names import position_of
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.row_notes import add_row, in_order_of
from cuwhy.provenance.sample_places import add_annotation, origin_in, row_of
from cuwhy.provenance.sources import collation, entries, file_lists, files, loading, rows

# Fewer elements than this may be equal but for a shift by chance.
ENOUGH_FOR_A_SHIFT = 16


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
        return bool(neighbours.equal(loaded, values).all())
    shifts = values - loaded
    agrees = (shifts == shifts[flat]).float()
    # Any two masks that are mostly background agree in that.
    foreground = agrees[loaded != loaded.mode().values]
    return len(values) >= ENOUGH_FOR_A_SHIFT and bool(agrees.mean() > 0.9) and bool(foreground.mean() > 0.9)


def in_row(batch: loading.Batch, part: containers.Part, flat: int, value: float, crops: int = 1) -> Origin:
    """For an element of a tensor that has `crops` rows for each sample."""
    row, within = divmod(flat, part.value[0].numel())
    if crops > 1 or not collation.has_own_collator(batch):
        return origin_in(batch, row // crops, part.name, part.value[row], within, value)
    owner = collation.owner_of(batch, part, position_of(flat, part.value.shape))
    return Origin() if owner is None else of_owner(batch, part.name, owner, value)


def of_owner(batch: loading.Batch, name: str, owner: collation.Owner, value: float | None = None) -> Origin:
    """`value` is what became of the element, if that is not its own."""
    if owner.is_in_sample:
        within = flat_position(owner.values.shape, owner.position)
        value = owner.values[owner.position].item() if value is None else value
        origin = origin_in(batch, owner.row, name, owner.values, within, value)
    else:
        origin = Origin(str(batch.samples[owner.row]), help=[fact("advice.valid-padding")], is_data=False)
    origin.notes[:0] = filter(None, [owner.note])
    origin.part = origin.part if owner.note is None else None
    return origin


def in_stacked(batch: loading.Batch, values: Tensor, position: tuple[int, ...]) -> Origin | None:
    flat = flat_position(values.shape, position)
    for allow_shift in (False, True):
        for part in batch.tensors:
            loaded = part.value
            crops, rest = divmod(len(loaded) if loaded.dim() else 0, len(batch.samples))
            # A data set of images or volumes may cut several crops from each.
            is_stacked = not rest and (crops == 1 or (crops > 1 and loaded.dim() >= 4))
            if is_stacked and is_source(loaded, values, flat, allow_shift):
                return in_row(batch, part, flat, values[position].item(), crops)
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
    use = neighbours.Use(values.shape, position, int(neighbours.equal(values, values[position]).sum()))
    for part in batch.tensors:
        loaded = part.value
        is_stacked = loaded.shape[:1] == (len(batch.samples),) and loaded.numel() <= 4 * values.numel()
        there = neighbours.place_of(values.reshape(-1), flat, loaded, use=use) if is_stacked else None
        if there is not None:
            return in_row(batch, part, there, values[position].item())
    return None


def place_in_array(array: Any, share: Tensor, position: tuple[int, ...]) -> tuple[Tensor, int] | None:
    """The sample and the element's place in it, if `share` is this array, padded or cut at its end."""
    if array.dtype.kind not in "biuf" or array.ndim != share.dim():
        return None
    own = torch.from_numpy(array[tuple(map(slice, share.shape))].astype("float64"))
    score, corner = collation.agreement(share, own)
    inner = tuple(at - start for at, start in zip(position, corner))
    is_inside = score == 1 and all(0 <= at < size for at, size in zip(inner, own.shape))
    return (own, flat_position(own.shape, inner)) if is_inside and own[inner] == share[position] else None


def by_files(batch: loading.Batch, values: Tensor, position: tuple[int, ...]) -> Origin | None:
    """Without its collator, which may sort or put time first, a sample is known by its file's contents."""
    count = len(batch.samples)
    names = [part.name for part in batch.tensors if is_source(part.value, values, 0, allow_shift=False)]
    axes = [axis for axis, size in enumerate(values.shape[:2]) if size == count and values.dim() > 1]
    if not names or not axes:
        return None
    for row in sorted(range(count), key=lambda each: each != position[axes[0]]):
        paths, is_own = file_lists.files_of(batch.key, containers.Place(row, count))
        arrays = [each for path in paths if is_own for each in files.arrays_in(path)]
        for array, axis in itertools.product(arrays, axes):
            share = values.select(axis, position[axis])
            found = place_in_array(array, share, position[:axis] + position[axis + 1 :])
            if found is not None:
                return origin_in(
                    batch, row, names[0], found[0].to(values.dtype), found[1], values[position].item()
                )
    return None


def by_cells(batch: loading.Batch, values: Tensor, position: tuple[int, ...]) -> Origin | None:
    """Or by its row in a table, if it has one label."""
    parts = [part for part in batch.tensors if is_source(part.value, values, 0, allow_shift=False)]
    if not parts or values.shape != (len(batch.samples),):
        return None
    value = values[position].item()
    labels = in_order_of([row_of(batch, row) for row in range(len(values))], values.tolist())
    if labels is None or value not in labels:
        return None
    # With a list of its own, it is not taken for the batch that is remembered.
    in_order = batch._replace(
        tensors=[parts[0]._replace(value=values.new_tensor(labels))], samples=list(batch.samples)
    )
    return origin_in(in_order, labels.index(value), parts[0].name, values[position], 0, value)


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
        opened, is_own = file_lists.files_of(entry.key, entry.row)
        paths = list(dict.fromkeys(paths + opened)) if is_own else paths
    note = fact("batch.holds-label", name=entry.name, position=position)
    origin = Origin(entry.sample, [], [note])
    if not add_annotation(origin, paths, entry.labels, position) and paths:
        origin.notes = [fact("batch.with-sample", note=note, path=paths[0])]
    return origin


def trace(values: Tensor, position: tuple[int, ...], is_label: bool) -> Origin | None:
    for search in (in_stacked, in_listed, in_rearranged):
        for batch in reversed(list(loading.latest)):
            origin = search(batch, values, position)
            if origin is not None:
                return origin
    return in_label_lists(values, values[position].item()) if is_label else None


def first_nan() -> Origin | None:
    """In the latest batch that has one."""
    for batch in reversed(list(loading.latest)):
        for part in batch.tensors:
            for position in part.value.isnan().nonzero()[:1].tolist():
                owner = collation.owner_of(batch, part, tuple(position))
                within = flat_position(owner.values.shape, owner.position) if owner else 0
                return owner and origin_in(batch, owner.row, part.name, owner.values, within, math.nan)
    return None


def lengths_in(batch: Sequence[containers.Part]) -> Tensor | None:
    masks = [
        part.value for part in batch if "attention_mask" in part.name and getattr(part.value, "ndim", 0) == 2
    ]
    if masks:
        return masks[0].sum(1)
    for part in batch:
        if getattr(part.value, "ndim", 0) == 2 and not part.value.is_floating_point():
            is_token = (part.value != 0).long()
            # Zeros are padding only if there are some, and no token follows one.
            if not is_token.all() and (is_token[:, 1:] <= is_token[:, :-1]).all():
                return is_token.sum(1)
    return None


def longer_than(limit: int) -> Origin | None:
    """The longest sample of the latest batch that has such a one."""
    for batch in reversed(list(loading.latest)):
        lengths = lengths_in(batch.tensors)
        if lengths is not None and len(lengths) <= len(batch.samples) and int(lengths.max()) > limit:
            row = int(lengths.argmax())
            origin = Origin(str(batch.samples[row]), batch=batch, longest_allowed=limit)
            origin.notes = [fact("sample.length", length=int(lengths.max()))]
            ids = next(part for part in batch.tensors if part.value.dim() == 2)
            if collation.is_number_valid(batch, row, ids.name, ids.value[row]):
                add_row(origin, rows.of_sample(batch.dataset(), batch.samples[row]), 0, is_brief=True)
            return origin
    return None


def without_batch(values: Tensor, position: tuple[int, ...]) -> Origin:
    """For a loop that has no DataLoader."""
    origin = Origin()
    if position and values.shape[-1] <= entries.MOST_ELEMENTS:
        add_row(
            origin,
            rows.of_entry(rows.unpadded(values[position[:-1]].tolist())),
            values[position].item(),
        )
    return origin
