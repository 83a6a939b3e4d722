"""Adds a sample's row in a table to its origin, with the column that holds the value.

A cell may equal a small label by chance, and a data set may give another sample for one that it cannot read.
So the batch's other samples bear witness to which column has the labels.
"""

from __future__ import annotations

import collections
from typing import NamedTuple

from cuwhy.native.facts import Fact, fact
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.sources import files, rows, tables
from cuwhy.provenance.sources.matching import column_name

FEWEST_WITNESSES, MOST_WITNESSES = 3, 9
# One of them may be a stand-in too.
LEAST_AGREEMENT = 0.75


class Witness(NamedTuple):
    label: float
    row: rows.Row

    def holders(self) -> list[str]:
        return [name for name, key in keys_of(self.row).items() if key == tables.key_of(self.label)]


def keys_of(row: rows.Row) -> dict[str, int]:
    at = row.table.index_of(row.file, row.number)
    return {name: keys[at] for name, keys in row.table.columns.items()}


def in_order_of(own_rows: list[rows.Row | None], labels: list[float]) -> list[float] | None:
    """Labels that a collator may have mixed, in their samples' order, if one column has just these."""
    keys, by_key = [keys_of(row) for row in own_rows if row], {tables.key_of(each): each for each in labels}
    if len(keys) != len(labels):
        return None
    columns = {tuple(each.get(name, tables.EMPTY) for each in keys) for name in keys[0]}
    fitting = [column for column in columns if sorted(column) == sorted(map(tables.key_of, labels))]
    return [by_key[key] for key in fitting[0]] if len(fitting) == 1 else None


def columns_unlike_labels(witnesses: list[Witness]) -> list[str]:
    """Those whose cells are not equal just where the labels are."""
    pairs = collections.defaultdict(set)
    for each in witnesses:
        for column, key in keys_of(each.row).items():
            pairs[column].add((each.label, key))
    return [column for column, own in pairs.items() if any(len(set(side)) < len(own) for side in zip(*own))]


def label_columns(witnesses: list[Witness]) -> list[str] | None:
    """Those whose cells are these samples' labels. None if they are too few or too alike to tell."""
    if len(witnesses) < FEWEST_WITNESSES or len({each.label for each in witnesses}) < 2:
        return None
    counts = collections.Counter(name for each in witnesses for name in each.holders())
    return [name for name, count in counts.items() if count >= LEAST_AGREEMENT * len(witnesses)]


def place_text(number: int, line: int) -> Fact:
    return fact("place.line", line=line) if line else fact("place.row", row=number)


def add_stand_in(origin: Origin, row: rows.Row, cell: object, column: str, value: float) -> bool:
    keys, key = row.table.columns[column], tables.key_of(value)
    if tables.plain(cell) is None or rows.holds(cell, value) or key not in keys:
        return False
    path, number, line = row.table.place_of(keys.index(key))
    origin.put_first(path)
    own, other = place_text(row.number, row.line), place_text(number, line)
    origin.notes.append(fact("row.stood-in", own=own, cell=rows.cell_text(cell), column=column, other=other))
    origin.has_caveat = True
    return True


def add_present_cell(origin: Origin, row: rows.Row, value: float, column: str) -> None:
    """For a row that a recording has noted. The file may have been repaired since."""
    cell = tables.cells_at(row.file, row.number).get(column)
    if not rows.holds(cell, value):
        origin.notes.append(fact("row.present-cell", column=column, cell=rows.cell_text(cell)))


def column_of(
    value: float, cells: tables.Cells, row: rows.Row, part: str, columns: list[str] | None
) -> str | None:
    if columns and len(columns) == 1:
        return columns[0]
    column = rows.column_with(value, cells, row.entry, part)
    if column is None or columns is None or column in columns or f"'{column_name(column)}" in part:
        return column
    return None if rows.holds(cells[column], value) else column


def add_row(
    origin: Origin,
    row: rows.Row | None,
    value: float,
    is_brief: bool = False,
    columns: list[str] | None = None,
) -> None:
    """`columns` are those that have the labels, if that is known."""
    if row is None:
        return
    origin.put_first(row.file, **({"line": row.line} if row.line else {"row": row.number}))
    origin.notes += [fact("row.by-rarity")] if row.is_guess else []
    if is_brief:
        return
    cells = tables.cells_at(row.file, row.number)
    column = column_of(value, cells, row, origin.part or "", columns)
    # A feature may be called `y`, as the data set's labels are.
    if (
        column is not None
        and column in origin.unlike_labels
        and isinstance(tables.plain(cells.get(column)), float)
        and not rows.holds(cells[column], value)
    ):
        column = None
    if column and columns and add_stand_in(origin, row, cells.get(column), column, value):
        return
    origin.notes.append(fact("row.is", text=rows.row_text(cells)))
    if column is None:
        origin.notes += [fact("row.not-the-labels")] if columns == [] else []
        return
    origin.in_file["column"], cell = column, cells.get(column)
    if tables.plain(cell) is None:
        origin.notes.append(fact("row.empty-cell", column=column, value=files.number_text(value)))
        origin.help = [fact("advice.fill-cell")]
    elif not rows.holds(cell, value):
        origin.notes.append(
            fact("row.changed-cell", column=column, cell=rows.cell_text(cell), value=files.number_text(value))
        )
    elif not isinstance(cell, list):
        origin.column = row.table.columns[column]
