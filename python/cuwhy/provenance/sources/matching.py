"""Which row of a table an entry of a data set is, if that is sure.

The program may have shuffled and filtered the rows, and changed any column. So some other entries first show
which fields still equal a column, and whether the entries are in the table's order.
"""

from __future__ import annotations

import collections
import math
from typing import Any, Iterable, NamedTuple

from cuwhy.provenance.sources.tables import Table, key_of, plain

# That the entries are in the table's order by chance is less likely than 2 to the minus this.
ENOUGH_BITS = 16


class Entry(NamedTuple):
    fields: dict[str, Any]
    place: int | None = None  # Its row, if nothing has changed the order.


def is_distinctive(value: Any) -> bool:
    """No other field would be equal to it by chance."""
    value = plain(value)
    if isinstance(value, float):
        return len(f"{value:.7g}") > 6
    return isinstance(value, (str, list, tuple)) and len(value) >= (8 if isinstance(value, str) else 4)


def column_name(field: str) -> str:
    return field.rpartition(".")[2].rstrip("s")


class Matching:
    def __init__(self, table: Table, probes: list[Entry], length: int | None) -> None:
        """`length` is that of the sequence that the places count in, if it is known."""
        self.table = table
        self.columns: dict[str, str] = {}  # By field.
        self._probes = probes
        self._rows: dict[tuple[int, ...], list[int]] = {}
        for field, column in self._candidates():
            rows = self._index({**self.columns, field: column})
            if all(self._key(each, [*self.columns, field]) in rows for each in probes):
                self.columns[field], self._rows = column, rows
        found = [self._rows.get(self._key(each, self.columns), []) for each in probes]
        unique = [rows[0] for rows in found if len(rows) == 1]
        is_told_apart = len(set(unique)) >= 0.75 * len(probes)
        self.trusts_contents = is_told_apart and any(
            column_name(field) == column_name(column)
            or any(is_distinctive(each.fields[field]) for each in probes)
            for field, column in self.columns.items()
        )
        # Rows that equal the one before, as in a file that is sorted by class, may have changed places.
        telling = [
            rows for each, rows in zip(probes, found) if each.place in rows and each.place - 1 not in rows
        ]
        self._trusts_places = (
            length in (None, table.length)
            and all(each.place in rows for each, rows in zip(probes, found))
            and sum(math.log2(table.length / len(rows)) for rows in telling) >= min(ENOUGH_BITS, table.length)
        )
        # Then the columns are labels that the program has left as they are, and a rare one tells its row.
        common = {key for key, rows in self._rows.items() if len(rows) >= 0.15 * table.length}
        self._kinds = collections.Counter(self._key(each, self.columns) for each in probes)
        self._trusts_rarity = len(common) > 1 and common <= set(self._kinds) and len(probes) < table.length

    def _candidates(self) -> list[tuple[str, str]]:
        """For each field, the column that has all its values. Those that tell the most come first."""
        kinds = {name: set(column) for name, column in self.table.columns.items()}
        pairs = []
        for field in set.intersection(*(set(each.fields) for each in self._probes)):
            keys = [key_of(each.fields[field]) for each in self._probes]

            def rank(name: str, field: str = field, keys: list[int] = keys) -> tuple[bool, bool, int]:
                column = self.table.columns[name]
                places = [each.place for each in self._probes]
                in_order = all(
                    at is not None and 0 <= at < len(column) and column[at] == key
                    for at, key in zip(places, keys)
                )
                return in_order, column_name(field) == column_name(name), -len(kinds[name])

            holders = [name for name, kind in kinds.items() if kind.issuperset(keys)]
            if holders:
                best = max(holders, key=rank)
                pairs.append((rank(best)[0], len(set(keys)), len(kinds[best]), field, best))
        return [
            pair[-2:]
            for pair in sorted(pairs, key=lambda pair: (pair[1], pair[0], *pair[2:]), reverse=True)[:16]
        ]

    def _index(self, columns: dict[str, str]) -> dict[tuple[int, ...], list[int]]:
        wanted = collections.defaultdict(list)
        for number, key in enumerate(zip(*(self.table.columns[name] for name in columns.values()))):
            wanted[key].append(number)
        return dict(wanted)

    @staticmethod
    def _key(entry: Entry, fields: Any) -> tuple[int, ...]:
        return tuple(key_of(entry.fields.get(field)) for field in fields)

    def row_of(self, entry: Entry) -> int | None:
        rows = self._rows.get(self._key(entry, self.columns), [])
        if self._trusts_places and entry.place in rows:
            return entry.place
        return rows[0] if self.trusts_contents and len(rows) == 1 else None

    def row_by_rarity(self, entry: Entry) -> int | None:
        """A guess, since the program may have changed a few labels."""
        key = self._key(entry, self.columns)
        rows = self._rows.get(key, [])
        return rows[0] if self._trusts_rarity and self._kinds[key] <= 1 and len(rows) == 1 else None

    def has_room_for(self, entries: Iterable[Entry]) -> bool:
        """If the columns are these entries' labels, none is commoner among them than in the table."""
        counts = collections.Counter(self._key(each, self.columns) for each in entries)
        return all(count <= len(self._rows.get(key, ())) for key, count in counts.items())


def row_by_itself(table: Table, entry: Entry) -> int | None:
    """With no other entries, only a long text or list tells."""
    keys = {
        key_of(value) for value in entry.fields.values() if is_distinctive(value) and type(value) is not float
    }
    holders = [
        {number for number, own in enumerate(column) if own == key}
        for column in table.columns.values()
        for key in keys.intersection(column)
    ]
    rows = set.intersection(*holders) if holders else set()
    return rows.pop() if len(rows) == 1 else None
