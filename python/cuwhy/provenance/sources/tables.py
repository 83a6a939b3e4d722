"""Reads CSV, JSON Lines, JSON and Parquet files into columns of keys that can be compared."""

from __future__ import annotations

import array
import collections
import contextlib
import csv
import functools
import gzip
import itertools
import json
import os
import re
import struct
from typing import IO, Any, Dict, Iterator

Cells = Dict[str, Any]

LARGEST_FILE, LARGEST_DOCUMENT = 2 << 30, 256 << 20
MOST_COLUMNS = 256
# A row may hold thousands of ids, each of which becomes an object.
ROWS_AT_ONCE = 1024
MISSING = ("", "nan", "na", "n/a", "null")
EMPTY = -(2**63)
# The column that holds a JSON line's text, for programs that parse it late.
WHOLE_LINE = ""


def plain(value: Any) -> Any:
    """A tensor, an array or a number in text, as Python has it. None if it is missing."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        value = None if value.strip().lower() in MISSING else value.strip()
        if value and len(value) < 32 and value[-1].isdigit():
            try:
                value = int(value) if value.lstrip("-").isdigit() else float(value)
            except ValueError:
                return value
    return (
        None
        if type(value).__name__ in ("NAType", "NaTType") or (type(value) is float and value != value)
        else value
    )


def key_of(value: Any) -> int:
    """Equal for a value in a file and in a tensor. A small integer is its own key."""
    value = plain(value)
    if value is None:
        return EMPTY
    if isinstance(value, (int, float)) and abs(value) < 2**62:
        return int(value) if value == int(value) else hash(struct.pack("f", value))
    if isinstance(value, (list, tuple)):
        return hash(tuple(value) if all(type(item) is int for item in value) else tuple(map(key_of, value)))
    return hash(value if isinstance(value, str) else repr(value))


def open_text(path: str) -> IO[str]:
    opener: Any = gzip.open if path.endswith(".gz") else open
    with opener(path, "rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return opener(path, "rt", encoding=encoding, errors="replace", newline="")


def cells_in(item: Any) -> Cells:
    return item if isinstance(item, dict) else {"value": item}


def usual_width(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many of the rows have the commonest number of cells, if that is several; and that number."""
    widths = collections.Counter(len(cells) for cells in csv.reader(lines, delimiter=delimiter) if cells)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return count * (width > 1), width


def csv_rows(file: IO[str]) -> Iterator[tuple[int, Cells]]:
    head = list(itertools.islice(file, 64))
    delimiter = max("\t;|,", key=lambda each: usual_width(head, each)[0])
    reader, width = (
        csv.reader(itertools.chain(head, file), delimiter=delimiter),
        usual_width(head, delimiter)[1],
    )
    names: list[str] = []
    line = 1
    for cells in reader:
        filled = sum(bool(cell.strip()) for cell in cells)
        # A title may come first. A header has no numbers.
        if (
            not names
            and len(cells) >= width
            and filled > width / 2 - (width == 2)
            and not cells[0].startswith("sep=")
        ):
            has_header = not any(isinstance(plain(cell), (int, float)) for cell in cells)
            names = [cell.strip() or str(n) if has_header else str(n) for n, cell in enumerate(cells)]
            filled *= not has_header
        if names and filled:
            yield line, dict(zip(names, cells))
        line = reader.line_num + 1


def json_rows(file: IO[str], path: str, size: int, containing: str) -> Iterator[tuple[int, Cells]]:
    if ".jsonl" not in path and ".ndjson" not in path and size <= LARGEST_DOCUMENT:
        # If it is no one document, it may be JSON Lines.
        with contextlib.suppress(json.JSONDecodeError):
            document = json.load(file)
            lists = [
                each
                for each in (document.values() if isinstance(document, dict) else [document])
                if isinstance(each, list)
            ]
            yield from ((0, cells_in(row)) for row in (lists[0] if len(lists) == 1 else ()))
            return
        file.seek(0)
    for line, text in enumerate(file, 1):
        # Programs skip blank lines and comments.
        if containing in text and text.lstrip().startswith(("{", "[")):
            yield line, {**cells_in(json.loads(text)), WHOLE_LINE: text}


def rows_of(path: str, containing: str = "") -> Iterator[tuple[int, Cells]]:
    """Each with the line on which it starts, or 0 if the format has none. JSON Lines can be sifted first."""
    if path.lower().endswith(".parquet"):
        from pyarrow import parquet

        parts = parquet.ParquetFile(path).iter_batches(ROWS_AT_ONCE)
        yield from ((0, row) for part in parts for row in part.to_pylist())
        return
    with open_text(path) as file:
        yield from (
            csv_rows(file)
            if re.search(r"\.[ct]sv(\.gz)?$", path.lower())
            else json_rows(file, path.lower(), os.path.getsize(path), containing)
        )


class Table:
    """The rows of some files, one after another."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        self.columns: dict[str, Any] = {}
        self._starts: list[tuple[int, str]] = []
        self._lines = array.array("Q")
        self.length = 0
        for path in paths:
            self._starts.append((self.length, path))
            for line, cells in rows_of(path) if os.path.getsize(path) <= LARGEST_FILE else ():
                for name in cells:
                    if name not in self.columns and len(self.columns) < MOST_COLUMNS:
                        self.columns[name] = array.array("q", [EMPTY]) * self.length
                for name, column in self.columns.items():
                    column.append(key_of(cells.get(name)))
                self._lines.append(line)
                self.length += 1

    def place_of(self, number: int) -> tuple[str, int, int]:
        """The row's file, its number there, and its line."""
        start, path = [each for each in self._starts if each[0] <= number][-1]
        return path, number - start, self._lines[number]

    def index_of(self, path: str, number: int) -> int:
        """The reverse of `place_of`."""
        return next(start for start, own in self._starts if own == path) + number

    def number_at(self, line: int) -> int | None:
        return self._lines.index(line) if line in self._lines else None


def without_whole_line(cells: Cells) -> Cells:
    return {name: cell for name, cell in cells.items() if name != WHOLE_LINE}


def cells_at(path: str, number: int) -> Cells:
    """It reads all the rows before."""
    _, cells = next(itertools.islice(rows_of(path), number, None))
    return without_whole_line(cells)


def table_of(paths: tuple[str, ...]) -> Table | None:
    """In a notebook, a file may have been mended since the last fault."""
    return table_as_of(paths, tuple(os.stat(path).st_mtime_ns for path in paths if os.path.exists(path)))


@functools.lru_cache(maxsize=64)
def table_as_of(paths: tuple[str, ...], _changed_at: tuple[int, ...]) -> Table | None:
    try:
        table = Table(paths)
    except Exception:
        # It is gone, damaged or no table, and each reader has errors of its own.
        return None
    return table if table.length > 1 else None
