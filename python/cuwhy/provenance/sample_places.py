"""From an element of a sample to its file, its row and its annotation."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any, NamedTuple

from torch import Tensor

from cuwhy.compat import loader
from cuwhy.native.facts import fact
from cuwhy.provenance import containers, row_notes, streams
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.row_notes import Witness, add_row
from cuwhy.provenance.sources import (
    coco,
    collation,
    entries,
    file_lists,
    files,
    loading,
    preloaded,
    rows,
    tables,
)
from cuwhy.provenance.sources.matching import Entry, is_distinctive

MOST_FILES = 16


def add_annotation(origin: Origin, paths: list[str], labels: list[int], position: int) -> bool:
    annotation = coco.find(paths, labels, position)
    if annotation is not None:
        origin.files = [annotation.file]
        origin.notes.append(annotation.story)
        origin.help = [fact("advice.all-categories", count=annotation.categories)]
    return annotation is not None


def reduces_zero_label(batch: loading.Batch) -> bool:
    """An option of OpenMMLab's data sets and of others after them: 0 is ignored, and k becomes k - 1."""
    parts = containers.parts_of("dataset", batch.dataset(), depth=5)
    return any(part.value is True and "reduce_zero_label" in part.name for part in parts)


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


class Read(NamedTuple):
    paths: list[str]
    is_own: bool  # Otherwise some are other samples'.
    rows: list[tuple[str, int]]  # Which a recording has noted.


def files_read_for(batch: loading.Batch, row: int) -> Read:
    paths, is_own = file_lists.files_of(batch.key, containers.Place(row, len(batch.samples)))
    if batch.collate and batch.is_numbered and (not is_own or (not paths and loading.more_bytes)):
        with contextlib.suppress(Exception):
            key = file_lists.key_of(batch.dataset(), [batch.samples[row]], file_lists.from_now())
            collation.collated_alone(batch, row)
            paths, is_own = file_lists.files_of_batch(key), True
    noted = [file_lists.NOTED_ROW.fullmatch(path) for path in paths]
    return Read(
        [path for path, match in zip(paths, noted) if path and not match],
        is_own,
        [(match[1], int(match[2])) for match in noted if match and is_own],
    )


def add_own_files(origin: Origin, batch: loading.Batch, sample: Tensor, within: int, read: Read) -> bool:
    """Returns whether the value was found in them."""
    paths, is_own = read.paths, read.is_own
    is_label_list = sample.dim() == 1 and not sample.is_floating_point()
    if is_label_list and is_own and add_annotation(origin, paths, sample.tolist(), within):
        return True
    # It needs NumPy, which a program that reads no files may lack.
    from cuwhy.provenance.sources import masks

    values = sample.double().reshape(-1).numpy()
    source = (
        masks.find(paths[:MOST_FILES], values, within, is_own, reduces_zero_label(batch))
        if sample.dim()
        else None
    )
    if source is None:
        origin.files = paths[:MOST_FILES] if is_own and all(map(os.path.exists, paths)) else []
        return not sample.dim() and masks.has_label(origin.files, values[within])
    origin.files = source.files
    origin.notes += source.notes
    line = files.only_line_with(source.files[0], values[within]) if len(source.files) == 1 else None
    if line is not None:
        origin.in_file = {"line": line[0]}
        origin.notes.append(fact("row.is", text=rows.shortened(repr(line[1]), rows.LONGEST_ROW)))
    return True


def add_preloaded_row(origin: Origin, batch: loading.Batch, sample: Tensor, read: Read) -> None:
    in_arrays = [each for each in read.rows if each[0].lower().endswith(files.ARRAYS)]
    in_tables = [each for each in read.rows if each not in in_arrays]
    if batch.is_numbered and not in_arrays:
        with contextlib.suppress(Exception):
            in_arrays = preloaded.rows_of(batch.dataset(), batch.samples[origin.row])
    holder = preloaded.holder_of(sample, in_arrays)
    if holder is not None:
        origin.files, origin.in_file = [holder[0]], {"row": holder[1]}
    elif in_tables and not (origin.files and sample.dim()):
        path, place = in_tables[0]
        origin.put_first(path, **{"row" if rows.has_no_lines(path) else "line": place})
        # Only a rare label finds its row where the other samples find none.
        others = (files_read_for(batch, row).rows for row in range(len(batch.samples)) if row != origin.row)
        origin.notes += [fact("row.by-rarity")] if len(batch.samples) > 1 and not any(others) else []


def noted_row(batch: loading.Batch, row: int) -> rows.Row | None:
    return rows.as_noted(files_read_for(batch, row).rows)


def row_of(batch: loading.Batch, row: int) -> rows.Row | None:
    own = rows.of_sample(batch.dataset(), batch.samples[row]) if batch.is_numbered else None
    return own or noted_row(batch, row)


def witnesses_for(batch: loading.Batch, row: int, name: str) -> list[Witness]:
    """There are none if a collator may have changed the samples' order."""
    tensors = [part.value for part in loading.with_tensors(batch).tensors if part.name == name]
    is_in_order = batch.collate is None or loader.only_stacks(batch.collate)
    if not tensors or tensors[0].shape != (len(batch.samples),) or not is_in_order:
        return []
    labels = enumerate(tensors[0].tolist()[: row_notes.MOST_WITNESSES])
    found = [(label, row_of(batch, other)) for other, label in labels if other != row]
    return [Witness(label, own) for label, own in found if own]


def sampled_witnesses(batch: loading.Batch, row: int, name: str) -> list[Witness]:
    """From the data set, for a batch that has too few. Each is collated alone, so their order is known."""
    witnesses = []
    # The program's own data set is read here.
    with contextlib.suppress(Exception):
        for sample, label in collation.more_values(batch, name, row_notes.MOST_WITNESSES).items():
            is_label = label.shape == (1,) and sample != batch.samples[row]
            found = rows.of_sample(batch.dataset(), sample) if is_label else None
            witnesses += [Witness(label.item(), found)] if found else []
    return witnesses


def add_table_row(origin: Origin, batch: loading.Batch, name: str, value: float, is_brief: bool) -> None:
    own = rows.of_sample(batch.dataset(), batch.samples[origin.row], value) if batch.is_numbered else None
    found = own if is_brief else own or noted_row(batch, origin.row)
    witnesses = witnesses_for(batch, origin.row, name) if found and not is_brief else []
    columns = row_notes.label_columns(witnesses)
    if columns is None and own and batch.collate and not is_brief:
        witnesses = sampled_witnesses(batch, origin.row, name)
        columns = row_notes.label_columns(witnesses)
    origin.unlike_labels = row_notes.columns_unlike_labels(witnesses)
    if own or (columns is not None and batch.is_numbered):
        origin.notes = [each for each in origin.notes if each != fact("row.by-rarity")]
        add_row(origin, found, value, is_brief, columns)
    elif found and columns:
        row_notes.add_present_cell(origin, found, value, columns[0])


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
    is_stream = not batch.is_numbered
    is_renumbered = batch.is_numbered and not collation.is_number_valid(batch, row, name, sample)
    batch = batch._replace(is_numbered=False) if is_renumbered else batch
    origin = Origin(str(batch.samples[row]), batch=batch, row=row, part=name)
    if held != value and held == held:
        origin.shift, origin.is_data = value - held, False
        before, after = files.number_text(held), files.number_text(value)
        origin.notes.append(fact("batch.changed-later", name=name, before=before, after=after))
    is_in_own_files = False
    # The program's own data set is read here.
    with contextlib.suppress(Exception):
        read = files_read_for(batch, row)
        is_in_own_files = bool(read.paths) and add_own_files(origin, batch, sample, within, read)
        if not is_in_own_files:
            add_preloaded_row(origin, batch, sample, read)
    with contextlib.suppress(Exception):
        is_in_array = "row" in origin.in_file and not rows.has_no_lines(origin.files[0])
        if not is_in_array and (not origin.files or not sample.dim()):
            if not is_stream:
                add_table_row(origin, batch, name, held, is_brief)
            if not batch.is_numbered and not origin.in_file:
                add_row(
                    origin, row_in_stream(batch.dataset(), longest_row(batch, row, sample)), held, is_brief
                )
    if is_stream and not is_brief and not origin.in_file and not is_in_own_files:
        streams.identify(origin, loading.with_tensors(batch), None if sample.dim() else held)
    if origin.files and not (is_in_own_files or origin.in_file or origin.has_caveat):
        changed = fact("sample.files-differ") if loading.has_fed else fact("sample.read-files")
        origin.notes.append(changed if sample.dim() else fact("sample.label-elsewhere"))
    elif is_renumbered and not is_in_own_files:
        origin.notes.append(fact("sample.renumbered"))
    return origin


def longest_row(batch: loading.Batch, row: int, sample: Tensor) -> list[Any]:
    """A label tells little of its sample, so its token ids stand in if the batch is still known."""
    known = loading.with_tensors(batch)
    sequences = [sample] + [
        part.value[row] for part in known.tensors if part.value.dim() == 2 and row < len(part.value)
    ]
    return max(sequences, key=lambda each: (-100 not in each, each.unique().numel())).reshape(-1).tolist()
