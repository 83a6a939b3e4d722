"""The files that were read for each batch. Workers read them, so the lists are themselves kept in files."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import glob
import itertools
import json
import multiprocessing
import os
import re
import sys
import threading
import time
from typing import Any, Callable, NamedTuple

import torch

from cuwhy.boot.opened import listeners as open_listeners
from cuwhy.native import journal
from cuwhy.provenance.containers import Place
from cuwhy.provenance.sources import files

# A worker keeps its lists of files for this many batches, which is more than it and the program run ahead by.
SLOTS = 288
# At a recorded fault, a list gains the line of each sample in a table, and its rows in arrays.
NOTED_ROW = re.compile(r"(.*):(\d+)", re.DOTALL)

_fetching = threading.local()
_fetches = itertools.count()


class Fetch(NamedTuple):
    """When a batch was read, and by whom: another data set of its class has the same indices."""

    since: int
    until: int
    pids: tuple[int, ...]


class Key(NamedTuple):
    text: str
    fetch: Fetch


def from_now() -> Fetch:
    return Fetch(time.monotonic_ns(), sys.maxsize, (os.getpid(),))


def just_now() -> Fetch:
    now = time.monotonic_ns()
    return Fetch(now, now, (os.getpid(),))


def key_of(dataset: Any, indices: Any, fetch: Fetch) -> Key:
    return Key(f"{type(dataset).__qualname__} {indices!r}", fetch)


def folder_of(pid: int) -> str:
    return os.path.join(journal.folder(), "scratch", f"batches-{os.uname().nodename}-{pid}")


def note_file(path: Any) -> None:
    opened = getattr(_fetching, "opened", None)
    if opened is not None and isinstance(path, (str, bytes, os.PathLike)):
        path = os.path.abspath(os.fsdecode(path))
        if files.can_read(path) and path not in opened[-1:]:
            opened.append(path)


@functools.lru_cache(maxsize=None)
def watch_files() -> None:
    open_listeners.append(note_file)
    # OpenCV opens its files in C.
    opencv: Any = sys.modules.get("cv2")
    if hasattr(opencv, "imread"):
        imread = opencv.imread

        @functools.wraps(imread)
        def noting_imread(filename: Any, *args: Any, **kwargs: Any) -> Any:
            note_file(filename)
            return imread(filename, *args, **kwargs)

        opencv.imread = noting_imread


@functools.lru_cache(maxsize=None)
def lane_of(folder: str, pid: int) -> int:
    """The first number that no living process has. The workers of two loaders have the same ids."""
    lane = 0
    while True:
        # It stays open, and so locked, until this process ends.
        lock = os.open(os.path.join(folder, f".lane-{lane}"), os.O_CREAT | os.O_WRONLY, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lane
        except BlockingIOError:
            os.close(lock)
        lane += 1


def next_slot_of_worker(folder: str) -> str:
    """It goes on from its lane's last owner: a fault in an epoch's last batch shows during the next epoch."""
    lane = lane_of(folder, os.getpid())
    # The lock file's size counts the lane's batches, and a lane has one writer.
    counter = os.path.join(folder, f".lane-{lane}")
    slot = os.path.getsize(counter)
    os.truncate(counter, (slot + 1) % SLOTS)
    return f"{lane}-{slot}"


def save_files(key: Key, opened: list[str]) -> None:
    """The fault will be in another process, if this is a worker."""
    worker = torch.utils.data.get_worker_info()
    parent = getattr(multiprocessing, "parent_process", lambda: None)()
    folder = folder_of(os.getpid() if worker is None else parent.pid if parent else os.getppid())
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        slot = f"main-{next(_fetches) % SLOTS}" if worker is None else next_slot_of_worker(folder)
        with open(os.path.join(folder, slot), "w", encoding="ascii") as file:
            json.dump([key.text, opened, key.fetch.since, key.fetch.pids[0]], file)


def files_of(key: Key, row: Place) -> tuple[list[str], bool]:
    """The files of one sample of a batch, and True; or all of the batch's, if they cannot be told apart."""
    opened = files_of_batch(key)
    share, rest = divmod(len(opened), row.among)
    # Samples are read in order. Unless each read as many files, only equal contents tell whose a file is.
    return (opened, False) if rest else (opened[row.number * share : (row.number + 1) * share], True)


def files_of_batch(key: Key) -> list[str]:
    since, until, pids = key.fetch
    for slot in sorted(
        glob.glob(os.path.join(glob.escape(folder_of(os.getpid())), "*")), key=os.path.getmtime
    )[::-1]:
        # A worker may be writing it.
        with contextlib.suppress(ValueError), open(slot, encoding="ascii") as file:
            text, opened, moment, pid = json.load(file)
            if text == key.text and since <= moment <= until and pid in pids:
                return opened
    return []


def fetch(original: Callable[..., Any], fetcher: Any, indices: Any) -> Any:
    watch_files()
    opened: list[str] = []
    _fetching.opened = opened
    try:
        return original(fetcher, indices)
    finally:
        _fetching.opened = None
        if opened:
            save_files(key_of(fetcher.dataset, indices, just_now()), opened)
