"""Finds a tensor's element in the latest batches by their contents, and then in its sample's files."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import re
import sys
from typing import Any, Sequence

import torch
from torch import Tensor

from cuwhy.native.facts import Fact, fact
from cuwhy.provenance import containers, label_lists, neighbours
from cuwhy.provenance.sources import coco, collation, entries, files, loading, rows, tables
from cuwhy.provenance.sources.matching import Entry, is_distinctive

# Fewer elements than this may be equal but for a shift by chance.
ENOUGH_FOR_A_SHIFT = 16
MOST_FILES = 16


@dataclasses.dataclass
class Origin:
    sample: str | Fact = ""
    files: list[str] = dataclasses.field(default_factory=list)
    notes: list[Fact] = dataclasses.field(default_factory=list)
    help: list[Fact] = dataclasses.field(default_factory=list)  # Better than what the values alone suggest.
    in_file: dict[str, Any] = dataclasses.field(default_factory=dict)  # The line or the row, and the column.
    trail: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    is_data: bool = True  # As far as is known, the program has neither made nor changed the value.
    is_non_finite: bool = False
    # Where it was found, and what the program had added to it.
    batch: loading.Batch | None = None
    row: int = 0
    part: str | None = None
    shift: float = 0
    longest_allowed: int = 0  # If the sample is at fault for its length.
    element: tuple[str, tuple[int, ...]] | None = None  # The batch's tensor, if it holds this very value.
    column: Sequence[int] = ()  # The keys of all the rows in the file's column, if that holds it.

    def evidence(self) -> dict[str, Any]:
        return {"sample": self.sample, "files": self.files, **self.in_file}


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


def add_annotation(origin: Origin, paths: list[str], labels: list[int], position: int) -> bool:
    annotation = coco.find(paths, labels, position)
    if annotation is not None:
        origin.files = [annotation.file]
        origin.notes.append(annotation.story)
        origin.help = [fact("advice.all-categories", count=annotation.categories)]
    return annotation is not None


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


def reduces_zero_label(batch: loading.Batch) -> bool:
    """An option of OpenMMLab's data sets and of others after them: 0 is ignored, and k becomes k - 1."""
    parts = containers.parts_of("dataset", batch.dataset(), depth=5)
    return any(part.value is True and "reduce_zero_label" in part.name for part in parts)


def add_row(origin: Origin, row: rows.Row | None, value: float, is_brief: bool = False) -> None:
    if row is None:
        return
    origin.files = [row.file, *origin.files]
    origin.in_file = {"line": row.line} if row.line else {"row": row.number}
    if is_brief:
        return
    cells = tables.cells_at(row.file, row.number)
    origin.notes.append(fact("row.is", text=rows.row_text(cells)))
    column = rows.column_with(value, cells, row.entry, origin.part or "")
    if column is None:
        return
    origin.in_file["column"], cell = column, cells[column]
    if tables.plain(cell) is None:
        origin.notes.append(fact("row.empty-cell", column=column, value=files.number_text(value)))
        origin.help = [fact("advice.fill-cell")]
    elif not rows.holds(cell, value):
        origin.notes.append(
            fact("row.changed-cell", column=column, cell=rows.cell_text(cell), value=files.number_text(value))
        )
    elif not isinstance(cell, list):
        origin.column = row.table.columns[column]


def row_in_stream(dataset: Any, values: list[Any]) -> rows.Row | None:
    entry = rows.unpadded(values)
    row = rows.of_entry(entry)
    keys = {tables.key_of(form) for form in entry.fields.values() if is_distinctive(form)}
    # Accelerate wraps it.
    stream = containers.attributes_of(dataset).get("dataset", dataset)
    if row is None and keys and entries.is_a(stream, "datasets", "IterableDataset"):
        fields = sys.modules["cuwhy.integrations.datasets"].streamed_entry(
            stream, lambda each: not keys.isdisjoint(map(tables.key_of, each.values()))
        )
        row = fields and rows.of_entry(Entry(fields))
    return row or None


def own_files(batch: loading.Batch, row: int) -> tuple[list[str], bool]:
    """And whether they are all this sample's."""
    paths, is_own = loading.files_of(batch.key, containers.Place(row, len(batch.samples)))
    if batch.collate and batch.is_numbered and (not is_own or (not paths and loading.more_bytes)):
        with contextlib.suppress(Exception):
            collation.collated_alone(batch, row)
            return loading.files_of_batch(loading.key_of(batch.dataset(), [batch.samples[row]])), True
    return paths, is_own


def add_files(origin: Origin, batch: loading.Batch, sample: Tensor, within: int) -> None:
    paths, is_own = own_files(batch, origin.row)
    in_table = re.fullmatch(r"(.*):(\d+)", paths[0]) if len(paths) == 1 else None
    if in_table:
        origin.files, origin.in_file = [in_table[1]], {"line": int(in_table[2])}
        return
    paths = list(filter(None, paths))
    is_label_list = sample.dim() == 1 and not sample.is_floating_point()
    if not paths or (is_label_list and is_own and add_annotation(origin, paths, sample.tolist(), within)):
        return
    # It needs NumPy, which a program that reads no files may lack.
    from cuwhy.provenance.sources import masks

    values = sample.double().reshape(-1).numpy()
    source = (
        masks.find(paths[:MOST_FILES], values, within, is_own, reduces_zero_label(batch))
        if sample.dim()
        else None
    )
    if source is not None:
        origin.files = source.files
        origin.notes += source.notes
        line = files.only_line_with(source.files[0], values[within]) if len(source.files) == 1 else None
        if line is not None:
            origin.in_file = {"line": line[0]}
            origin.notes.append(fact("row.is", text=rows.shortened(repr(line[1]), rows.LONGEST_ROW)))
    elif is_own and all(map(os.path.exists, paths)):
        origin.files = paths[:MOST_FILES]
        origin.notes += [fact("sample.read-files")] * bool(sample.dim())


def origin_in(
    batch: loading.Batch,
    row: int,
    name: str,
    sample: Tensor,
    within: int,
    value: float,
    is_brief: bool = False,
) -> Origin:
    held = sample.reshape(-1)[within].item()
    origin = Origin(str(batch.samples[row]), batch=batch, row=row, part=name)
    if held != value and held == held:
        origin.shift, origin.is_data = value - held, False
        before, after = files.number_text(held), files.number_text(value)
        origin.notes.append(fact("batch.changed-later", name=name, before=before, after=after))
    # The program's own data set is read here.
    with contextlib.suppress(Exception):
        add_files(origin, batch, sample, within)
    with contextlib.suppress(Exception):
        if not origin.files or not sample.dim():
            dataset = batch.dataset()
            found = (
                rows.of_sample(dataset, batch.samples[row], held)
                if batch.is_numbered
                else row_in_stream(dataset, longest_row(batch, row, sample))
            )
            add_row(origin, found, held, is_brief)
    return origin


def longest_row(batch: loading.Batch, row: int, sample: Tensor) -> list[Any]:
    """A label tells little of its sample, so its token ids stand in if the batch is still known."""
    known = next((each for each in loading.latest if each.samples is batch.samples), batch)
    sequences = [sample] + [
        part.value[row] for part in known.tensors if part.value.dim() == 2 and row < len(part.value)
    ]
    return max(sequences, key=lambda each: (-100 not in each, each.unique().numel())).reshape(-1).tolist()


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
    return masks[0].sum(1) if masks else None


def longer_than(limit: int) -> Origin | None:
    """The longest sample of the latest batch that has such a one."""
    for batch in reversed(list(loading.latest)):
        lengths = lengths_in(batch.tensors)
        if lengths is not None and len(lengths) <= len(batch.samples) and int(lengths.max()) > limit:
            origin = Origin(str(batch.samples[int(lengths.argmax())]), batch=batch, longest_allowed=limit)
            origin.notes = [fact("sample.length", length=int(lengths.max()))]
            if batch.is_numbered:
                add_row(
                    origin,
                    rows.of_sample(batch.dataset(), batch.samples[int(lengths.argmax())]),
                    0,
                    is_brief=True,
                )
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
