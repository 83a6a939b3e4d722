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
SEARCHED = (".bin", ".npy", *TABLES)
TOKEN_FILES = (".bin", ".npy", *(kind for kind in TABLES if "sv" not in kind))
# Past the first ones, only those that are too large to be one sample's are listed.
SMALLEST_SHARD, MOST_SHARDS = 1 << 20, 1 << 16

# The earliest stay, since a data set may also open a file for each sample.
tables: dict[str, None] = {}
arrays: dict[str, None] = {}
_token_files: set[str] = set()
# Each hears of every path that is opened. Python calls an audit hook even for `id()`, so we have only one.
listeners: list[Callable[[object], None]] = []


def note(path: str) -> None:
    if len(tables) < MOST and path.lower().endswith(TABLES):
        tables[os.path.abspath(path)] = None
    elif len(arrays) < MOST_ARRAYS and path.lower().endswith(ARRAYS):
        arrays[os.path.abspath(path)] = None


def is_loaders_worker() -> bool:
    return getattr(sys.modules.get("torch.utils.data"), "get_worker_info", bool)() not in (None, False)


def list_path(name: str) -> str:
    """A file in which processes tell others what they have opened."""
    return os.path.join(RECORDING or SESSION, "scratch", name)


def append_to(name: str, path: str) -> None:
    with open(list_path(name), "ab") as file:
        file.write(os.fsencode(path) + b"\0")


def paths_in(list_file: str) -> list[str]:
    try:
        with open(list_file, "rb") as file:
            return os.fsdecode(file.read()).split("\0")[:-1]
    except OSError:
        return []


def latest_first(suffixes: tuple[str, ...]) -> list[str]:
    """The job's files, in the order for a search whose time may not be enough for all."""
    listed = paths_in(list_path("token-files"))[::-1]
    return list(dict.fromkeys(path for path in listed if path.lower().endswith(suffixes)))


def note_token_file(path: str) -> None:
    if path in _token_files or len(_token_files) >= MOST_SHARDS:
        return
    if len(_token_files) < MOST or os.path.getsize(path) >= SMALLEST_SHARD:
        _token_files.add(path)
        append_to("token-files", path)


def on_event(event: str, arguments: tuple[object, ...]) -> None:
    if event != "open":
        return
    for listener in listeners:
        listener(arguments[0])
    path = os.fspath(arguments[0]) if isinstance(arguments[0], os.PathLike) else arguments[0]
    if "w" in str(arguments[1]) or not isinstance(path, str) or "-packages/" in path:
        return
    # The working folder may be gone.
    try:
        known = len(tables)
        note(path)
        if len(tables) > known and is_loaders_worker():
            append_to("tables", list(tables)[-1])
        if path.lower().endswith(SEARCHED):
            note_token_file(os.path.abspath(path))
    except (OSError, ValueError):
        return


def install() -> None:
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(on_event)
