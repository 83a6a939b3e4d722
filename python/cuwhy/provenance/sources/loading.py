"""Remembers the DataLoader's latest batches, with their samples' numbers."""

from __future__ import annotations

import collections
import dataclasses
import functools
import re
import time
import weakref
from typing import Any, Callable, Iterable, NamedTuple, Sequence, TypeVar

from torch import Tensor

from cuwhy.compat import loader
from cuwhy.compat.features import feature
from cuwhy.native.facts import fact
from cuwhy.provenance import containers, label_lists, names
from cuwhy.provenance.containers import Part
from cuwhy.provenance.sources import coco, file_lists, holding

BATCH_DEPTH = 4
ALWAYS_KEPT = 3
NAMES = re.compile(r"(key|url|path|file|name|\bid|_id)s?_*'\]")

Result = TypeVar("Result")


class Batch(NamedTuple):
    tensors: list[Part]
    samples: list[Any]
    key: file_lists.Key
    dataset: Callable[[], Any]  # Gives None once the program has let go of it.
    is_numbered: bool = True  # Otherwise its samples are counted in the order in which they came.
    collate: Any = None
    is_fed: bool = False  # Then its numbers are those of another run.
    names: Sequence[Part] = ()  # Texts that tell which samples they are.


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
    fetch: file_lists.Fetch
    places: Sequence[int] = ()  # Without numbers, of its samples in the stream.
    is_fed: bool = False

    def key(self) -> file_lists.Key:
        return file_lists.key_of(loader.dataset_of(self.iterator), self.samples, self.fetch)


latest: collections.deque[Batch] = collections.deque(maxlen=300)
more_bytes = 0  # Up to which older ones are kept too, for a program that reads ahead.
has_fed = False  # Some came from a bundle, and may be older than their files.
_members: dict[int, Member] = {}  # By their storage.
_listeners: list[Callable[[Loaded], None]] = []


class Request(NamedTuple):
    indices: Any = None
    since: int = 0
    task: int = 0


class Pass:
    """One pass over a DataLoader. With persistent workers, an iterator makes many."""

    def __init__(self) -> None:
        self.requested: collections.deque[Request] = collections.deque(maxlen=1024)
        self.samples = 0
        self.remembered: dict[Callable[[Any], Any], Any] = {}


def pass_of(iterator: Any) -> Pass:
    if "_cuwhy_pass" not in vars(iterator):
        vars(iterator)["_cuwhy_pass"] = Pass()
    return vars(iterator)["_cuwhy_pass"]


def once_in_a_pass(compute: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """For a function of an iterator."""

    def remembering(iterator: Any) -> Result:
        remembered = pass_of(iterator).remembered
        if compute not in remembered:
            remembered[compute] = compute(iterator)
        return remembered[compute]

    return remembering


readers_of = once_in_a_pass(loader.pids_of)


def next_index(original: Callable[..., Any], iterator: Any) -> Any:
    indices = original(iterator)
    pass_of(iterator).requested.append(Request(indices, time.monotonic_ns(), loader.next_task(iterator)))
    return indices


def reset(original: Callable[..., Any], iterator: Any, *args: Any, **kwargs: Any) -> Any:
    vars(iterator)["_cuwhy_pass"] = Pass()
    return original(iterator, *args, **kwargs)


def take_answered(iterator: Any, requested: collections.deque[Request]) -> Request:
    if loader.keeps_order(iterator):
        return requested.popleft() if requested else Request()
    # Indices for which no worker had room are dropped, and the next get their number.
    sent = {each.task: each for each in requested if each.task < loader.next_task(iterator)}
    requested.clear()
    requested.extend(each for task, each in sent.items() if loader.is_under_way(iterator, task))
    return next((each for task, each in sent.items() if not loader.is_under_way(iterator, task)), Request())


def load(iterator: Any) -> Loaded:
    """The next batch, of which no listener hears."""
    try:
        batch = loader.plain_next(iterator)
    finally:
        current = pass_of(iterator)
        indices, since, _ = take_answered(iterator, current.requested)
    fetch = file_lists.Fetch(since, time.monotonic_ns(), readers_of(iterator))
    # An iterable data set has no numbers: its sampler gives None.
    if isinstance(indices, list) and type(None) not in map(type, indices):
        return Loaded(iterator, batch, indices, fetch)
    first = current.samples
    current.samples += len(indices) if isinstance(indices, list) else 1
    return Loaded(iterator, batch, [], fetch, range(first, current.samples))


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
            loaded.fetch,
            loaded.places,
            loader.collator_of(iterator),
            loaded.is_fed,
        )


def tensors_among(parts: Iterable[Part]) -> list[Part]:
    # Holding a CUDA tensor would change how much memory the program has.
    return [part for part in parts if type(part.value) is Tensor and not part.value.is_cuda]


def tensors_of(batch: Any) -> list[Part]:
    return tensors_among(containers.parts_of("batch", batch, BATCH_DEPTH))


def with_tensors(batch: Batch) -> Batch:
    """A member's batch, whole if it is still among the latest."""
    return next((each for each in latest if each.samples is batch.samples), batch)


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
    batch: Any,
    dataset: Any,
    samples: list[Any],
    fetch: file_lists.Fetch,
    places: Sequence[int] = (),
    collate: Any = None,
    is_fed: bool = False,
) -> None:
    parts = list(containers.parts_of("batch", batch, BATCH_DEPTH))
    tensors = tensors_among(parts)
    outline = Batch(
        [],
        samples or list(places),
        file_lists.key_of(dataset, samples, fetch),
        weakly(dataset),
        bool(samples),
        collate,
        is_fed,
        [part for part in parts if type(part.value) is str and NAMES.search(part.name)],
    )
    for part in tensors:
        note_member(outline, part)
    held = holding.hold([part.value for part in tensors])
    outline = outline._replace(tensors=[part._replace(value=value) for part, value in zip(tensors, held)])
    if samples or places or collate:
        latest.append(outline)
    while len(latest) > ALWAYS_KEPT and sum(map(bytes_in, latest)) > more_bytes:
        latest.popleft()
    label_lists.remember(outline.tensors, parts, samples, outline.key)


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
        loader.wrap_methods(file_lists.fetch, next_index, reset, next_batch)
    _listeners.append(listener)
