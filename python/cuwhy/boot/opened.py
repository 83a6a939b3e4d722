"""The tables and arrays that the process has opened, perhaps before it imported PyTorch."""

from __future__ import annotations

import os
import sys

from cuwhy.boot.hooks import RECORDING, SESSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

TABLES = tuple(kind + end for kind in (".jsonl", ".ndjson", ".json", ".csv", ".tsv") for end in ("", ".gz"))
TABLES += (".parquet",)
ARRAYS = (".npy", ".npz")
MOST, MOST_ARRAYS = 256, 64

# The earliest stay, since a data set may also open a file for each sample.
tables: dict[str, None] = {}
arrays: dict[str, None] = {}
# Each hears of every path that is opened. Python calls an audit hook even for `id()`, so we have only one.
listeners: list[Callable[[object], None]] = []


def note(path: object) -> None:
    path = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(path, str) or "-packages/" in path:
        return
    if len(tables) < MOST and path.lower().endswith(TABLES):
        tables[os.path.abspath(path)] = None
    elif len(arrays) < MOST_ARRAYS and path.lower().endswith(ARRAYS):
        arrays[os.path.abspath(path)] = None


def is_loaders_worker() -> bool:
    return getattr(sys.modules.get("torch.utils.data"), "get_worker_info", bool)() not in (None, False)


def list_of_workers() -> str:
    """The file in which they tell the training process what they have opened."""
    return os.path.join(SESSION or RECORDING, "scratch", "tables")


def on_event(event: str, arguments: tuple[object, ...]) -> None:
    if event != "open":
        return
    for listener in listeners:
        listener(arguments[0])
    if "w" not in str(arguments[1]):
        # The working folder may be gone.
        try:
            known = len(tables)
            note(arguments[0])
            if len(tables) > known and is_loaders_worker():
                with open(list_of_workers(), "ab") as file:
                    file.write(os.fsencode(list(tables)[-1]) + b"\0")
        except OSError:
            return


def install() -> None:
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(on_event)
