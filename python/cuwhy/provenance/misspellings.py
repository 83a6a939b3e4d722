"""Finds a misspelt class in a table of names. It becomes -1, or a class that pushes another out of range."""

from __future__ import annotations

import collections
import difflib
import os

from cuwhy.boot import opened
from cuwhy.native.facts import fact
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.row_notes import place_text
from cuwhy.provenance.sources import rows, tables

MOST_SPARE_NAMES = 16
# The right spelling is at least so many times as common.
COMMONER = 3


def names_by_column(path: str, most: int) -> dict[str, dict[str, list[tuple[int, int]]]]:
    """The number and the line of each row, by its text, in the columns that have few texts."""
    found: dict[str, dict[str, list[tuple[int, int]]]] = collections.defaultdict(dict)
    for number, (line, cells) in enumerate(tables.rows_of(path)):
        for column, cell in cells.items():
            if isinstance(tables.plain(cell), str) and len(found[column]) <= most:
                found[column].setdefault(cell, []).append((number, line))
    return {column: names for column, names in found.items() if len(names) <= most}


def right_spelling(name: str, names: dict[str, list[tuple[int, int]]]) -> str | None:
    common = {each.casefold(): each for each in names if len(names[each]) >= COMMONER * len(names[name])}
    alike = difflib.get_close_matches(name.strip().casefold(), common, n=1)
    return common[alike[0]] if alike else None


def explain(origin: Origin, label: int, classes: int) -> None:
    """For a label whose row is known."""
    path = origin.files[0] if origin.is_data and origin.in_file else ""
    is_table = path.lower().endswith(opened.TABLES) and os.path.isfile(path)
    if not is_table or os.path.getsize(path) > rows.LARGEST_READ_AGAIN:
        return
    own_place = origin.in_file.get("line") or origin.in_file.get("row")
    for column, names in names_by_column(path, classes + MOST_SPARE_NAMES).items():
        is_other_column = origin.in_file.get("column", column) != column
        if is_other_column or (label != -1 and not classes <= label < len(names)):
            continue
        misspelt = {name: right for name in names for right in [right_spelling(name, names)] if right}
        own = [name for name in misspelt if any((line or at) == own_place for at, line in names[name])]
        # Without them, the column must have room in the classes.
        blamed = own if label == -1 else list(misspelt) if len(names) - len(misspelt) == classes else []
        if not blamed:
            continue
        if own:
            origin.in_file["column"] = column
        origin.notes = [each for each in origin.notes if each != fact("row.not-the-labels")]
        for name in blamed:
            texts = {
                "name": repr(name[: rows.LONGEST_CELL]),
                "right": repr(misspelt[name][: rows.LONGEST_CELL]),
            }
            origin.notes.append(
                fact("row.misspelt", column=column, place=place_text(*names[name][0]), **texts)
            )
        origin.help = [
            fact("advice.correct-name") if label == -1 else fact("advice.extra-names", count=len(names))
        ]
        return
