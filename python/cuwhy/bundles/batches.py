"""Hands each batch that a DataLoader gives to the recorder. schema/bundle.md has the form."""

from __future__ import annotations

import array
import atexit
import collections
import functools
import itertools
import sys
from importlib import import_module
from typing import Any, Callable, ClassVar

import torch
from torch import Tensor
from torch.utils.data import get_worker_info

from cuwhy.boot import failures
from cuwhy.bundles import collators
from cuwhy.bundles.datasets import identity_at
from cuwhy.bundles.generator_states import States, states_of, take_torch_states
from cuwhy.bundles.outlines import Layout, layout_of, outline_of
from cuwhy.bundles.probes import probe_of
from cuwhy.compat import features, generators, loader
from cuwhy.native import journal, recorder
from cuwhy.native.facts import encode, fact
from cuwhy.provenance.sources import file_lists, holding, loading

MOST_SAMPLES = 32768

# The recorder has the addresses of these tensors. By step.
_held: dict[int, list[Tensor]] = {}
_latest: collections.deque[tuple[Any, list[Any], file_lists.Fetch]] = collections.deque(maxlen=64)


class DatasetKeeper:
    """It lives as long as a pass. A CUDA error ends that before the samples' rows are looked up."""

    kept: ClassVar[collections.deque[Any]] = collections.deque(maxlen=8)

    def __init__(self, iterator: Any) -> None:
        self._dataset = loader.dataset_of(iterator)

    # Python may have emptied the module by then.
    def __del__(self, is_frozen: Callable[[], bool] = recorder.is_frozen) -> None:
        if is_frozen():
            self.kept.append(self._dataset)


keep_dataset_at_a_fault = loading.once_in_a_pass(DatasetKeeper)


def samples_of(indices: list[Any]) -> list[Any] | None:
    if not indices or len(indices) > MOST_SAMPLES:
        return None
    try:
        return [index if type(index) is str else index.__index__() for index in indices]
    except (AttributeError, TypeError):
        return None


@functools.lru_cache(maxsize=16)
def escaped(text: str) -> bytes:
    return encode(text)[1:-1]


@loading.once_in_a_pass
def members_for(iterator: Any) -> bytes:
    """Those of the manifest that all its batches share."""
    members = {"identity": identity_at(iterator)._asdict(), "pids": loading.readers_of(iterator)}
    return encode({**collators.describe(loader.collator_of(iterator)), **members})[1:-1]


def manifest_of(dataset: Any, loaded: loading.Loaded, members: bytes) -> bytes:
    name, indices, (since, until, _) = type(dataset).__qualname__, loaded.samples, loaded.fetch
    if len(indices) <= MOST_SAMPLES and set(map(type, indices)) == {int}:
        # Their text is JSON already, and the encoder would be a third of a batch's cost.
        inner, samples = escaped(name), b"%a" % indices
        head = b'{"dataset":"%s","key":"%s %s","samples":%s' % (inner, inner, samples, samples)
    else:
        head = encode({"dataset": name, "key": loaded.key().text, "samples": samples_of(indices)})[:-1]
    return b'%s,"since":%d,"until":%d,%s}' % (head, since, until, members)


def tell_rank() -> None:
    """mp.spawn sets no variable for it."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        journal.append({"rank": torch.distributed.get_rank()})


def hand_over(manifest: bytes, states: States, layout: Layout, tensors: list[Tensor]) -> int:
    """Returns the step. Only tensors that the recorder does not copy at once have to stay in memory."""
    room = recorder.BATCH_BYTES - len(manifest) - states.size
    copied = take_torch_states(states.has_gpu)
    held: list[Tensor] = []
    ranges: list[int] = []
    for state, size in zip(copied, states.torch_sizes):
        ranges += state.data_ptr(), size
    ranges += states.ranges
    for number, size in layout.saved:
        room -= size
        if room < 0:
            held.append(tensors[number].contiguous())
        else:
            copied.append(tensors[number].contiguous())
            ranges += copied[-1].data_ptr(), size
    if held:
        held = holding.hold(held)
        for tensor, (_, size) in zip(held, layout.saved[-len(held) :]):
            ranges += tensor.data_ptr(), size
    pieces = len(ranges) // 2
    for tensor, span in zip(tensors, layout.spans):
        ranges += tensor.data_ptr(), span
    step = recorder.keep_batch(manifest, array.array("Q", ranges).tobytes(), pieces, len(ranges) // 2)
    if held:
        _held[step] = held
    for each in list(_held):
        if not recorder.is_batch_kept(each):
            _held.pop(each, None)
    return step


def probes_for(layout: Layout, tensors: list[Tensor]) -> list[list[int]]:
    """The first tensors are copied at once, whatever the manifest and the generators take."""
    ends = itertools.accumulate(size for _, size in layout.saved)
    late = (number for (number, _), end in zip(layout.saved, ends) if end > recorder.BATCH_BYTES // 2)
    return [[number, probe_of(tensors[number])] for number in late]


def keep(loaded: loading.Loaded) -> None:
    if get_worker_info() is not None or recorder.start() is None:
        return
    dataset = loader.dataset_of(loaded.iterator)
    keep_dataset_at_a_fault(loaded.iterator)
    _latest.append((loading.weakly(dataset), loaded.samples, loaded.fetch))
    # NumPy imports its generators on first use.
    states = states_of(
        torch.cuda.is_initialized(), generators.numpy_bit_generator(sys.modules.get("numpy.random"))
    )
    tensors: list[Tensor] = []
    layout = layout_of(outline_of(loaded.batch, tensors, itertools.count()), states, states.python.gauss_next)
    members = b"%s,%s" % (layout.manifest, members_for(loaded.iterator))
    if loaded.places:
        members += b',"places":[%d,%d]' % (loaded.places[0], loaded.places[-1] + 1)
    if sum(size for _, size in layout.saved) > recorder.BATCH_BYTES // 2:
        members += b',"probes":%a' % probes_for(layout, tensors)
    if hand_over(manifest_of(dataset, loaded, members), states, layout, tensors) == 1:
        atexit.register(recorder.finish)
        tell_rank()


def on_batch(loaded: loading.Loaded) -> None:
    try:
        keep(loaded)
    except Exception as error:
        features.tell_of_failure(fact("feature.batches"), error)


def note_rows() -> None:
    batches = list(_latest)
    _latest.clear()
    if batches:
        import_module("cuwhy.bundles.noted_rows").add_to_lists(batches)


def on_exception(error: BaseException) -> None:
    if failures.classify(error)["kind"] == "cuda":
        note_rows()


def on_exit() -> None:
    """The program may have caught the error."""
    if recorder.is_frozen():
        note_rows()


def install() -> None:
    failures.explainers.append(on_exception)
    failures.after_child_process.append(on_exit)
    atexit.register(on_exit)
    loading.listen(on_batch)
