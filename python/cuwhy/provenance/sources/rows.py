"""From a sample to its row in a table that the process has read."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import random
import sys
import time
from typing import Any, Callable, Iterator, NamedTuple, Optional, Tuple

from cuwhy.boot import opened
from cuwhy.provenance.sources import collation, entries, tables
from cuwhy.provenance.sources.matching import Entry, Matching, column_name, row_by_itself

PROBES = 32
SECONDS_OF_CENSUS = 5
LARGEST_READ_AGAIN = 64 << 20
LONGEST_CELL, LONGEST_ROW = 60, 200

Reader = Callable[[Any, int], Tuple[Entry, Optional[int]]]


class Row(NamedTuple):
    table: tables.Table
    file: str
    number: int
    line: int
    entry: Entry
    is_guess: bool = False  # Only its label tells, which no other row has.


def row_text(cells: tables.Cells) -> str:
    return shortened(", ".join(f"{name}={cell_text(cell)}" for name, cell in cells.items()), LONGEST_ROW)


def column_with(value: float, cells: tables.Cells, entry: Entry, part: str) -> str | None:
    """The one that holds the value, or else the one whose field does in the data set."""
    holders = [name for name, cell in cells.items() if holds(cell, value)]
    fields = {column_name(name) for name, field in entry.fields.items() if holds(field, value)}
    changed = [name for name in cells if column_name(name) in fields]
    # Another column may hold a small number by chance.
    named = [name for name in cells if f"'{column_name(name)}" in part]
    # A field that is in no column, as after a merge, may be the one.
    if not named and changed and len(fields) > len(changed):
        return None
    choices = named or [name for name in changed if name in holders] or changed or holders
    return choices[0] if len(choices) == 1 else None


def holds(cell: Any, value: float) -> bool:
    cell = tables.plain(cell)
    if cell is None:
        return value != value
    if isinstance(cell, (list, tuple)):
        return any(holds(item, value) for item in cell)
    return isinstance(cell, (int, float)) and tables.key_of(cell) == tables.key_of(value)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def cell_text(cell: Any) -> str:
    return shortened(
        repr(
            cell
            if isinstance(tables.plain(cell), str)
            else ""
            if tables.plain(cell) is None
            else tables.plain(cell)
        ),
        LONGEST_CELL,
    )


def candidates() -> Iterator[list[tables.Table]]:
    """Each file by itself, and then those with equal columns as the shards of one table."""
    for path in opened.paths_in(opened.list_path("tables")):
        opened.note(path)
    paths = [path for path in opened.tables if os.path.isfile(path)]
    singles = {path: table for path in paths for table in [tables.table_of((path,))] if table}
    yield list(singles.values())
    shards = collections.defaultdict(list)
    for path, table in singles.items():
        shards[tuple(table.columns)].append(path)
    yield [
        table
        for group in shards.values()
        if len(group) > 1
        for table in [tables.table_of(tuple(group))]
        if table
    ]


def as_loaded(dataset: Any, index: int) -> tuple[Entry, int | None]:
    with collation.undisturbed():
        return Entry(entries.fields_of(dataset[index]), index), len(dataset)


class Search:
    """For one data set, read in one way."""

    def __init__(self, dataset: Any, read: Reader) -> None:
        self.dataset, self._read = dataset, read
        self.knows_tables = False
        probes = [
            read(dataset, each)
            for each in random.Random(0).sample(range(len(dataset)), min(PROBES, len(dataset)))
        ]
        self._probes, self._length = [entry for entry, _ in probes], probes[0][1]
        self._matching = functools.lru_cache(None)(lambda table: Matching(table, self._probes, self._length))
        self._has_all_labels = functools.lru_cache(None)(
            lambda table: self._matching(table).has_room_for(self._census())
        )

    def row_of(self, index: int) -> Row | None:
        entry, _ = self._read(self.dataset, index)
        # A table that has the entries' own texts rules out those that only have such labels.
        known = [
            table for table in next(candidates()) if entry.fields and self._matching(table).trusts_contents
        ]

        self.knows_tables = bool(known)

        def may_have_it(table: tables.Table) -> bool:
            return bool(entry.fields) and (table in known or not known)

        def by_rarity(table: tables.Table) -> int | None:
            number = self._matching(table).row_by_rarity(entry) if may_have_it(table) else None
            return number if number is not None and self._has_all_labels(table) else None

        row = only_row(
            entry, lambda table: self._matching(table).row_of(entry) if may_have_it(table) else None
        )
        guess = None if row else only_row(entry, by_rarity)
        return guess._replace(is_guess=True) if guess else row

    def _census(self) -> Iterator[Entry]:
        deadline = time.monotonic() + SECONDS_OF_CENSUS
        for index in range(len(self.dataset)):
            yield self._read(self.dataset, index)[0]
            if time.monotonic() > deadline:
                return


def only_row(entry: Entry, number_in: Callable[[tables.Table], int | None]) -> Row | None:
    for group in candidates():
        found = [(table, number) for table in group for number in [number_in(table)] if number is not None]
        if found:
            table, number = found[0]
            return Row(table, *table.place_of(number), entry) if len(found) == 1 else None
    return None


_searches: dict[tuple[int, Reader], Search] = {}


def of_sample(dataset: Any, sample: int, value: float | None = None, may_load: bool = True) -> Row | None:
    """`may_load` lets it run the data set's own code, if what that holds tells nothing."""
    dataset, index = entries.innermost(dataset, sample)
    if value is not None and entries.is_a(dataset, "datasets", "Dataset"):
        dataset, index = sys.modules["cuwhy.integrations.datasets"].before_packing(dataset, index, value)
    for read in (entries.entry_of, as_loaded)[: 1 + may_load] if any(candidates()) else ():
        # The program's own objects may raise anything.
        with contextlib.suppress(Exception):
            if (id(dataset), read) not in _searches:
                _searches[id(dataset), read] = Search(dataset, read)
            search = _searches[id(dataset), read]
            row = search.row_of(index) or of_entry(read(dataset, index)[0])
            if row is not None or search.knows_tables:
                return row
    return None


def has_no_lines(path: str) -> bool:
    return path.lower().endswith(".parquet")


def is_small_table(path: str) -> bool:
    """The job has read it once already, and the user waits for the report."""
    is_table = path.lower().endswith(opened.TABLES) and os.path.isfile(path)
    return is_table and os.path.getsize(path) <= LARGEST_READ_AGAIN


def as_noted(places: list[tuple[str, int]]) -> Row | None:
    """The first that is in a table. Each is a file and a line, or a row if the file has no lines."""
    for path, place in places:
        table = tables.table_of((path,)) if is_small_table(path) else None
        if table is None:
            continue
        number = place if has_no_lines(path) else table.number_at(place)
        if number is not None and number < table.length:
            return Row(table, *table.place_of(number), Entry({}))
    return None


def of_entry(entry: Entry) -> Row | None:
    return only_row(entry, lambda table: row_by_itself(table, entry))


def unpadded(values: list[Any]) -> Entry:
    """The sequence as it may have been before it was padded, at either end."""
    left = next((at for at, value in enumerate(values) if value != values[0]), 0)
    right = len(values) - next((at for at, value in enumerate(reversed(values)) if value != values[-1]), 0)
    forms = [values, values[:right], values[: right + 1], values[left:], values[max(left - 1, 0) :]]
    return Entry({str(number): form for number, form in enumerate(forms)})
