"""Remembers the DataLoader's latest batches, with their samples' numbers and the files that were read."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import glob
import itertools
import json
import multiprocessing
import os
import sys
import threading
import weakref
from typing import Any, Callable, NamedTuple, Sequence

import torch
from torch import Tensor

from cuwhy.boot.opened import listeners as open_listeners
from cuwhy.compat import loader
from cuwhy.compat.features import feature
from cuwhy.native import journal
from cuwhy.native.facts import fact
from cuwhy.provenance import containers, label_lists, names
from cuwhy.provenance.containers import Part, Place
from cuwhy.provenance.sources import coco, files, holding

# A worker keeps its lists of files for this many batches, which is more than it and the program run ahead by.
SLOTS = 288
BATCH_DEPTH = 4
ALWAYS_KEPT = 3


class Batch(NamedTuple):
    tensors: list[Part]
    samples: list[Any]
    key: str
    dataset: Callable[[], Any]  # Gives None once the program has let go of it.
    is_numbered: bool = True  # Otherwise its samples are counted in the order in which they came.
    collate: Any = None


class Member(NamedTuple):
    """One tensor of a batch, for as long as the program holds it."""

    batch: Batch  # Without its tensors.
    part: Part  # Without its value.
    tensor: Callable[[], Tensor | None]
    shares_storage: bool


@dataclasses.dataclass
class Loaded:
    """What a DataLoader is about to give the program. A listener may replace it."""

    iterator: Any
    batch: Any
    samples: list[Any]  # Empty if they have no numbers.
    places: Sequence[int] = ()  # Otherwise, of its samples in the stream.


latest: collections.deque[Batch] = collections.deque(maxlen=300)
more_bytes = 0  # Up to which older ones are kept too, for a program that reads ahead.
has_fed = False  # Some came from a bundle, and may be older than their files.
_members: dict[int, Member] = {}  # By their storage.
_listeners: list[Callable[[Loaded], None]] = []
_fetching = threading.local()
_fetches = itertools.count()


def key_of(dataset: Any, indices: Any) -> str:
    return f"{type(dataset).__qualname__} {indices!r}"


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


def save_files(key: str, opened: list[str]) -> None:
    """The fault will be in another process, if this is a worker."""
    worker = torch.utils.data.get_worker_info()
    parent = getattr(multiprocessing, "parent_process", lambda: None)()
    folder = folder_of(os.getpid() if worker is None else parent.pid if parent else os.getppid())
    slot = f"{'main' if worker is None else worker.id}-{next(_fetches) % SLOTS}"
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, slot), "w", encoding="ascii") as file:
            json.dump([key, opened], file)


def files_of(key: str, row: Place) -> tuple[list[str], bool]:
    """The files of one sample of a batch, and True; or all of the batch's, if they cannot be told apart."""
    opened = files_of_batch(key)
    share, rest = divmod(len(opened), row.among)
    # Samples are read in order. Unless each read as many files, only equal contents tell whose a file is.
    return (opened, False) if rest else (opened[row.number * share : (row.number + 1) * share], True)


def files_of_batch(key: str) -> list[str]:
    for slot in sorted(
        glob.glob(os.path.join(glob.escape(folder_of(os.getpid())), "*")), key=os.path.getmtime
    )[::-1]:
        # A worker may be writing it.
        with contextlib.suppress(ValueError), open(slot, encoding="ascii") as file:
            saved_key, opened = json.load(file)
            if saved_key == key:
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
            save_files(key_of(fetcher.dataset, indices), opened)


def requested(iterator: Any) -> collections.deque[Any]:
    """The indices of the batches that are under way, in the order in which they will come."""
    if "_cuwhy_requested" not in vars(iterator):
        vars(iterator)["_cuwhy_requested"] = collections.deque(maxlen=1024)
    return vars(iterator)["_cuwhy_requested"]


def next_index(original: Callable[..., Any], iterator: Any) -> Any:
    indices = original(iterator)
    requested(iterator).append(indices)
    return indices


def reset(original: Callable[..., Any], iterator: Any, *args: Any, **kwargs: Any) -> Any:
    requested(iterator).clear()
    vars(iterator)["_cuwhy_samples"] = 0
    return original(iterator, *args, **kwargs)


def load(iterator: Any) -> Loaded:
    """The next batch, of which no listener hears."""
    try:
        batch = loader.plain_next(iterator)
    finally:
        queue = requested(iterator)
        indices: Any = queue.popleft() if queue else None
    # An iterable data set has no numbers: its sampler gives None.
    is_numbered = isinstance(indices, list) and type(None) not in map(type, indices)
    if is_numbered and loader.keeps_order(iterator):
        return Loaded(iterator, batch, indices)
    first = vars(iterator).get("_cuwhy_samples", 0)
    end = vars(iterator)["_cuwhy_samples"] = first + (len(indices) if isinstance(indices, list) else 1)
    return Loaded(iterator, batch, [], range(first, end))


def choose_with(iterator: Any, choose: Callable[[Callable[[], Loaded]], Loaded]) -> None:
    """`choose` may load many batches for each that the program gets."""
    vars(iterator)["_cuwhy_choose"] = choose


def next_batch(iterator: Any) -> Any:
    choose = vars(iterator).get("_cuwhy_choose")
    # A strong reference would keep the workers alive after the loop.
    loaded = load(iterator) if choose is None else choose(functools.partial(load, weakref.proxy(iterator)))
    for listener in _listeners:
        listener(loaded)
    return loaded.batch


def on_batch(loaded: Loaded) -> None:
    with feature(fact("feature.samples")):
        iterator = loaded.iterator
        remember(
            loaded.batch,
            loader.dataset_of(iterator),
            loaded.samples,
            loaded.places,
            loader.collator_of(iterator),
        )


def tensors_of(batch: Any) -> list[Part]:
    # Holding a CUDA tensor would change how much memory the program has.
    parts = containers.parts_of("batch", batch, BATCH_DEPTH)
    return [part for part in parts if type(part.value) is Tensor and not part.value.is_cuda]


def member_at(tensor: Tensor) -> Member | None:
    member = _members.get(names.storage_address(tensor))
    return None if member is None or member.shares_storage else member


def note_member(batch: Batch, part: Part) -> None:
    address = names.storage_address(part.value)
    # Views of one storage cannot be told apart by it.
    is_shared = address in _members and _members[address].batch is batch
    tensor = weakref.ref(part.value, functools.partial(_members.pop, address))
    _members[address] = Member(batch, part._replace(value=None), tensor, is_shared)


def remember(
    batch: Any, dataset: Any, samples: list[Any], places: Sequence[int] = (), collate: Any = None
) -> None:
    tensors = tensors_of(batch)
    outline = Batch(
        [], samples or list(places), key_of(dataset, samples), weakly(dataset), bool(samples), collate
    )
    for part in tensors:
        note_member(outline, part)
    held = holding.hold([part.value for part in tensors])
    outline = outline._replace(tensors=[part._replace(value=value) for part, value in zip(tensors, held)])
    if samples or collate:
        latest.append(outline)
    while len(latest) > ALWAYS_KEPT and sum(map(bytes_in, latest)) > more_bytes:
        latest.popleft()
    label_lists.remember(
        outline.tensors, list(containers.parts_of("batch", batch, BATCH_DEPTH)), samples, outline.key
    )


def bytes_in(batch: Batch) -> int:
    return 1 + sum(part.value.numel() * part.value.element_size() for part in batch.tensors)


def weakly(dataset: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(dataset)
    except TypeError:
        # A plain list.
        return lambda: dataset


def install() -> None:
    coco.watch_json()
    listen(on_batch)


def listen(listener: Callable[[Loaded], None]) -> None:
    if not _listeners:
        loader.wrap_methods(fetch, next_index, reset, next_batch)
    _listeners.append(listener)
