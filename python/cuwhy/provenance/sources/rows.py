"""From a sample of a plain list to its line in a JSON Lines file that the process has read."""

from __future__ import annotations

import array
import collections
import functools
import json
import os
import sys
from typing import Any

SUFFIXES = (".jsonl", ".ndjson", ".json")
LARGEST_FILE = 8 << 30

_opened: collections.OrderedDict[str, None] = collections.OrderedDict()


def note_file(event: str, arguments: Any) -> None:
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
        path = os.fspath(arguments[0])
        if isinstance(path, str) and path.endswith(SUFFIXES) and "-packages/" not in path:
            _opened[os.path.abspath(path)] = None
            if len(_opened) > 256:
                _opened.popitem(last=False)


@functools.lru_cache(maxsize=None)
def watch_files() -> None:
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(note_file)


@functools.lru_cache(maxsize=8)
def rows_in(path: str) -> tuple[Any, Any]:
    """Where each line that is not blank starts, and its number."""
    starts, numbers, at = array.array("Q"), array.array("Q"), 0
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if not line.isspace():
                starts.append(at)
                numbers.append(number)
            at += len(line)
    return starts, numbers


def line_with(path: str, row: int, item: Any) -> int | None:
    try:
        starts, numbers = rows_in(path) if os.path.getsize(path) <= LARGEST_FILE else ([], [])
        with open(path, "rb") as file:
            file.seek(starts[row])
            return numbers[row] if json.loads(file.readline()) == item else None
    except (OSError, ValueError, IndexError, RuntimeError, RecursionError):
        return None


def find(dataset: Any, sample: Any) -> tuple[str, int] | None:
    """The file and the line, if that row of just one file is equal to the sample."""
    while type(dataset) is sys.modules["torch.utils.data"].Subset and type(sample) is int:
        dataset, sample = dataset.dataset, int(dataset.indices[sample])
    if type(sample) is not int:
        return None
    lists = (
        [dataset]
        if type(dataset) is list
        else [each for each in getattr(dataset, "__dict__", {}).values() if type(each) is list]
    )
    items = [each[sample] for each in lists if sample < len(each) and type(each[sample]) in (dict, list)]
    found = {(path, line_with(path, sample, item)) for item in items[:4] for path in list(_opened)}
    lines = [(path, line) for path, line in found if line]
    return lines[0] if len(lines) == 1 else None
