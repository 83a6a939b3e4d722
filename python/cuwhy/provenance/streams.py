"""A stream's sample has no number. It is known by its other tensors, or by the texts that came with it."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

from cuwhy.boot import opened
from cuwhy.native.facts import fact
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.sources import entries, loading, rows, tables

MOST_SECONDS = 30
MOST_NAMES = 3
FEWEST_DIFFERENT = 4  # Of a sequence's values, for no other row to have them by chance.
FEWEST_FRACTIONS = 3


class Fingerprint:
    """A sample's sequences. Its row has one in a cell, or each of its numbers in a cell of its own."""

    def __init__(self, batch: loading.Batch, row: int) -> None:
        sequences = [
            part.value[row].tolist()
            for part in batch.tensors
            if part.value.dim() == 2
            and not part.value.is_complex()
            and row < len(part.value)
            and 0 < part.value.shape[1] <= entries.MOST_ELEMENTS
        ]
        forms = [form for each in sequences for form in rows.unpadded(each).fields.values()]
        self._keys = {tables.key_of(form) for form in forms if len(set(form)) >= FEWEST_DIFFERENT}
        self._spread = [
            set(map(tables.key_of, each))
            for each in sequences
            if sum(number % 1 != 0 for number in set(each)) >= FEWEST_FRACTIONS
        ]

    def __bool__(self) -> bool:
        return bool(self._keys or self._spread)

    def fits(self, cells: tables.Cells) -> bool:
        own = set(map(tables.key_of, cells.values()))
        return not self._keys.isdisjoint(own) or any(each <= own for each in self._spread)


def add_row_in(origin: Origin, path: str, sample: Fingerprint, label: float, deadline: float) -> bool:
    for number, (line, whole) in enumerate(tables.rows_of(path)):
        if time.monotonic() > deadline:
            break
        cells = tables.without_whole_line(whole)
        columns = [
            name for name, cell in cells.items() if not isinstance(cell, list) and rows.holds(cell, label)
        ]
        if columns and sample.fits(cells):
            place: dict[str, Any] = {"line": line} if line else {"row": number}
            origin.files, origin.in_file = (
                [path],
                {**place, **({} if columns[1:] else {"column": columns[0]})},
            )
            origin.notes.append(fact("row.is", text=rows.row_text(cells)))
            return True
    return False


def search_tables(origin: Origin, batch: loading.Batch, label: float) -> bool:
    """Those that the job has opened, the latest first."""
    sample, deadline = Fingerprint(batch, origin.row), time.monotonic() + MOST_SECONDS
    for path in opened.latest_first(opened.TABLES) if sample else ():
        # It may be gone or damaged, and each reader has errors of its own.
        with contextlib.suppress(Exception):
            if time.monotonic() < deadline and add_row_in(origin, path, sample, label, deadline):
                return True
    return False


def add_names(origin: Origin, batch: loading.Batch) -> None:
    own = [
        part for part in batch.names if part.row_among(len(batch.samples)) == (origin.row, len(batch.samples))
    ]
    for part in own[:MOST_NAMES]:
        if os.path.isfile(part.value):
            origin.put_first(os.path.abspath(part.value))
        # An address or a command may hold a password.
        elif ":" not in part.value:
            origin.notes.append(fact("sample.text", name=part.name, text=rows.cell_text(part.value)))


def identify(origin: Origin, batch: loading.Batch, label: float | None) -> None:
    """`label` is None if the bad value is one of many in its sample."""
    if label is None or not search_tables(origin, batch, label):
        add_names(origin, batch)
        origin.notes += [] if origin.files else [fact("sample.place-in-stream")]
