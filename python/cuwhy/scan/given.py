"""The batches that the model was given, and which tensors hold them."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any

from torch import Tensor

from cuwhy.provenance import containers
from cuwhy.provenance.names import storage_address
from cuwhy.provenance.sources import loading
from cuwhy.scan import progress

MOST_ADDRESSES = 4096


@dataclasses.dataclass(eq=False)
class Given:
    source: Any  # Its `passes.Source`.
    samples: list[Any]
    size: tuple[int, ...]  # The elements of each of its tensors.
    turns: int = 0  # How often the program has turned to it.


_by_address: collections.OrderedDict[int, Given] = collections.OrderedDict()
# Those that the model has not seen yet. A program that reads ahead, as Accelerate does, holds two.
_waiting: collections.deque[Given] = collections.deque(maxlen=2)


def note_copy(tensor: Tensor, batch: Given | None) -> None:
    if batch is not None:
        address = storage_address(tensor)
        _by_address[address] = batch
        _by_address.move_to_end(address)
        if len(_by_address) > MOST_ADDRESSES:
            _by_address.popitem(last=False)


def note_batch(loaded: loading.Loaded, batch: Given) -> None:
    for _, tensor in containers.tensors_under("batch", loaded.batch, loading.BATCH_DEPTH):
        note_copy(tensor, batch)
    _waiting.append(batch)
    progress.state["in_use"] = [str(sample) for each in _waiting for sample in each.samples]


def note_use(batch: Given) -> None:
    if batch in _waiting:
        while _waiting.popleft() is not batch:
            pass
        progress.state["in_use"] = list(map(str, batch.samples))


def note_end_of_loop() -> None:
    _waiting.clear()
    progress.state["in_use"] = None


def batch_at(tensor: Tensor) -> Given | None:
    return _by_address.get(storage_address(tensor))
