"""The tables that the process has opened. A program may read its data before it imports PyTorch."""

from __future__ import annotations

import os
import sys

TABLES = tuple(kind + end for kind in (".jsonl", ".ndjson", ".json", ".csv", ".tsv") for end in ("", ".gz"))
TABLES += (".parquet",)
MOST = 256

# The earliest stay, since a data set may also open a file for each sample.
tables: dict[str, None] = {}


def note(path: object) -> None:
    if isinstance(path, (str, os.PathLike)) and len(tables) < MOST:
        path = os.fspath(path)
        if isinstance(path, str) and path.endswith(TABLES) and "-packages/" not in path:
            tables[os.path.abspath(path)] = None


def on_event(event: str, arguments: tuple[object, ...]) -> None:
    if event == "open" and "w" not in str(arguments[1]):
        # The working folder may be gone.
        try:
            note(arguments[0])
        except OSError:
            return


def install() -> None:
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(on_event)
