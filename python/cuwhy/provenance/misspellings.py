"""Finds a misspelt class in a table of names. It becomes -1, or a class that pushes another out of range."""

from __future__ import annotations

import collections
import difflib
from typing import Dict, List, Tuple

from cuwhy.native.facts import Fact, fact
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.row_notes import place_text
from cuwhy.provenance.sources import rows, tables

# Each name is compared with all others.
MOST_CLASSES, MOST_SPARE_NAMES = 1000, 16
# The right spelling is at least so many times as common.
COMMONER = 5

# For each text of a column, the number and the line of each row that has it.
Places = Dict[str, List[Tuple[int, int]]]


def names_by_column(path: str, most: int) -> dict[str, Places]:
    """Of the columns that have few different texts."""
    found: dict[str, Places] = collections.defaultdict(dict)
    for number, (line, cells) in enumerate(tables.rows_of(path)):
        for column, cell in cells.items():
            if isinstance(tables.plain(cell), str) and len(found[column]) <= most:
                found[column].setdefault(cell, []).append((number, line))
    return {column: names for column, names in found.items() if len(names) <= most}


def right_spelling(name: str, names: Places) -> str | None:
    fewest = COMMONER * len(names[name])
    common = {each.strip().casefold(): each for each in names if len(names[each]) >= fewest}
    alike = difflib.get_close_matches(name.strip().casefold(), common, n=1)
    return common[alike[0]] if alike else None


def add_note(origin: Origin, column: str, name: str, right: str, names: Places) -> None:
    place = place_text(*names[name][0])
    name, right = (repr(each[: rows.LONGEST_CELL]) for each in (name, right))
    origin.notes = [each for each in origin.notes if each != fact("row.not-the-labels")]
    origin.notes.append(fact("row.misspelt", column=column, name=name, place=place, right=right))


def explain_minus_one(origin: Origin, columns: dict[str, Places]) -> None:
    own_place = origin.in_file.get("line") or origin.in_file.get("row")
    for column, names in columns.items():
        for name, places in names.items():
            is_own = any((line or number) == own_place for number, line in places)
            right = right_spelling(name, names) if is_own else None
            if right:
                add_note(origin, column, name, right, names)
                origin.in_file["column"], origin.help = column, [fact("advice.correct-name")]


def explain_extra_class(origin: Origin, columns: dict[str, Places], label: int, classes: int) -> list[Fact]:
    help = []
    for column, names in columns.items():
        if label >= len(names) or column in origin.unlike_labels:
            continue
        misspelt = {name: right for name in names for right in [right_spelling(name, names)] if right}
        if len(names) - len(misspelt) == classes:
            for name, right in misspelt.items():
                add_note(origin, column, name, right, names)
            help.append(fact("advice.extra-names", column=column, count=len(names)))
    return help


def explain(origin: Origin, label: int, classes: int) -> list[Fact]:
    """For a label whose row is known. Returns help to go before the usual, since a rare class may be real."""
    if classes > MOST_CLASSES or not (label == -1 or classes <= label < classes + MOST_SPARE_NAMES):
        return []
    path = origin.files[0] if origin.is_data and origin.in_file else ""
    if not rows.is_small_table(path):
        return []
    columns = {
        column: names
        for column, names in names_by_column(path, classes + MOST_SPARE_NAMES).items()
        if origin.in_file.get("column", column) == column
    }
    if label == -1:
        explain_minus_one(origin, columns)
        return []
    return explain_extra_class(origin, columns, label, classes)
