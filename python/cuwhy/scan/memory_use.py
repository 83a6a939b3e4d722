"""The most memory that each GPU holds, what it holds then, and the batches that do not fit."""

from __future__ import annotations

import ast
import collections
import contextlib
import dataclasses
import functools
import linecache
import re
import sys
import time
import weakref
from types import FrameType
from typing import Any, Iterable

import torch
from torch import Tensor

from cuwhy.boot.options import option
from cuwhy.compat import modules
from cuwhy.native import core, scanning
from cuwhy.provenance import containers, names
from cuwhy.provenance.sources.holding import storage_bytes
from cuwhy.scan import guessing, progress, weights
from cuwhy.scan.given import Given

MOST_LISTED = 1000
HANDLES_IT = re.compile(r"OutOfMemoryError|out of memory|should_reduce_batch_size|is_oom_error")


@dataclasses.dataclass
class Step:
    """The work on one batch."""

    batch: Given | None
    is_after_update: bool  # So the optimiser's state is there throughout.
    overflow: dict[str, Any] | None = None


@dataclasses.dataclass
class Overflows:
    first: dict[str, Any] | None = None
    count: int = 0
    largest_samples: list[str] = dataclasses.field(default_factory=list)
    sizes: list[tuple[Any, tuple[int, ...]]] = dataclasses.field(default_factory=list)  # With their sources.
    others_fit: bool = False
    is_growing: bool = False


class Growth:
    """Whether a loop keeps something of each batch on the GPU, so that all its batches must be run."""

    def __init__(self, batches: int) -> None:
        self._batches, self._has_ended = batches, False
        self._in_use: collections.deque[int] = collections.deque(maxlen=3)

    def matters(self) -> bool:
        """Call it between batches."""
        if use is None or self._has_ended:
            return False
        self._in_use.append(torch.cuda.memory_allocated())
        before = list(self._in_use)
        least = min((later - earlier for earlier, later in zip(before, before[1:])), default=0)
        overflows.is_growing = len(before) == 3 and least * self._batches > option("gpu_memory") / 20
        self._has_ended = len(before) == 3 and not overflows.is_growing
        return overflows.is_growing


use: Any = None
optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
overflows = Overflows()
_step = Step(None, False)
_peaks: dict[int, dict[str, Any]] = {}


def storages_of(tensors: Iterable[Any], gpu: int, births: int) -> dict[int, int]:
    """Those that were there at the peak, with their sizes."""
    local = (
        containers.without_subclass(modules.local_part(each)) for each in tensors if isinstance(each, Tensor)
    )
    on_gpu = (each for each in local if each is not None and each.get_device() == gpu)
    return {
        names.storage_address(each): storage_bytes(each)
        for each in on_gpu
        if scanning.birth_of(each.data_ptr()) <= births
    }


def divide(peak: dict[str, Any]) -> None:
    """Gradients may be gone by now, so each part keeps the most that was ever found of it."""
    states = [state for each in optimizers for state in each.state.values() if isinstance(state, dict)]
    members = [
        *weights.all_members(),
        *(p for each in optimizers for group in each.param_groups for p in group["params"]),
    ]
    parts = {
        "weights": members,
        "gradients": [each.grad for each in members if each.is_leaf],
        "optimizer_state": [value for state in states for value in state.values()],
    }
    counted: dict[int, int] = {}
    for part, tensors in parts.items():
        storages = storages_of(tensors, peak["gpu"], peak["births"])
        peak[part] = max(
            peak.get(part, 0), sum(size for address, size in storages.items() if address not in counted)
        )
        counted.update(storages)


def look() -> None:
    for gpu in range(torch.cuda.device_count()) if use is not None else ():
        latest, best = use.peaks[gpu], _peaks.get(gpu, {"bytes": 0})
        if latest.bytes > best["bytes"]:
            samples = [str(each) for each in (_step.batch.samples if _step.batch else [])[:MOST_LISTED]]
            best = _peaks[gpu] = {
                "gpu": gpu,
                "bytes": latest.bytes,
                "births": latest.births,
                "samples": samples,
            }
        if latest.bytes and latest.births == best.get("births"):
            divide(best)
    publish()


def publish() -> None:
    first = overflows.first or _step.overflow
    more = {
        "batches": overflows.count,
        "largest_samples": overflows.largest_samples,
        "others_fit": overflows.others_fit,
    }
    progress.state["peaks"] = [
        {**peak, "overflow": {**first, **more}} if first and peak["bytes"] > option("gpu_memory") else peak
        for peak in _peaks.values()
    ]
    progress.write()


def size_of(sample: Any) -> int:
    values = (part.value for part in containers.parts_of("", sample, depth=3))
    return sum(
        each.numel()
        if isinstance(each, Tensor)
        else len(each)
        if isinstance(each, (list, str))
        else getattr(each, "size", 0)
        for each in values
    )


def count_overflow(batch: Given) -> None:
    overflows.count += 1
    if batch.samples and len(overflows.largest_samples) < MOST_LISTED:
        largest = batch.samples[0]
        # The data set's own code runs here.
        with contextlib.suppress(Exception):
            if len(batch.samples) > 1:
                largest = max(batch.samples, key=lambda each: size_of(batch.source.loader.dataset[each]))
        overflows.largest_samples.append(str(largest))


def turn_to(batch: Given | None) -> None:
    global _step
    if batch is _step.batch or use is None:
        return
    look()
    if _step.overflow is not None:
        overflows.first = overflows.first or _step.overflow
        if _step.batch is not None and (_step.batch.source, _step.batch.size) not in overflows.sizes:
            overflows.sizes.append((_step.batch.source, _step.batch.size))
    elif _step.batch is not None and (_step.is_after_update or not optimizers):
        _step.batch.source.has_fitted = True
    overflows.others_fit = any(source.has_fitted for source, _ in overflows.sizes)
    for peak in use.peaks:
        peak.bytes = 0
    guessing.state.has_spread = False
    if batch is not None:
        batch.turns += 1
    _step = Step(batch, guessing.state.steps > 0)


def is_batch_reused() -> bool:
    """A program that reads ahead turns to each batch twice."""
    return _step.batch is not None and _step.batch.turns > 3


@functools.lru_cache(maxsize=None)
def lines_that_handle_it(file: str) -> list[range]:
    lines = linecache.getlines(file)
    if not any(map(HANDLES_IT.search, lines)):
        return []
    try:
        blocks = [
            node
            for node in ast.walk(ast.parse("".join(lines)))
            if isinstance(node, ast.Try) and node.handlers
        ]
    except SyntaxError:
        return []
    return [
        range(block.lineno, block.handlers[0].lineno)
        for block in blocks
        if any(
            map(HANDLES_IT.search, lines[block.handlers[0].lineno - 1 : getattr(block, "end_lineno", None)])
        )
    ]


def is_handled(frame: FrameType | None) -> bool:
    """A program that tries again with a smaller batch must get the error that a GPU gives."""
    return any(
        each.f_lineno in lines
        for each in names.frames(frame)
        for lines in lines_that_handle_it(each.f_code.co_filename)
    )


def check() -> None:
    """After each operator."""
    if not use.has_overflowed:
        return
    use.has_overflowed = 0
    if _step.overflow is not None:
        return
    # Autograd's thread works for the main one.
    threads = sys._current_frames()
    if any(map(is_handled, threads.values())):
        for peak in use.peaks:
            peak.bytes = min(peak.bytes, option("gpu_memory"))
        raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
    _step.overflow = {
        "stack": core.stack(),
        "time": time.time_ns(),
        "is_guessed": guessing.state.has_spread,
        "is_growing": overflows.is_growing,
    }
    look()


def after_update(*_: Any) -> None:
    look()
    guessing.state.steps += 1
    guessing.state.has_spread = False


def finish() -> None:
    if use is not None and use.has_overflowed and _step.overflow is None and overflows.first is None:
        overflows.first = {"stack": [], "time": time.time_ns(), "is_guessed": False}
    turn_to(Given(None, [], ()))
    publish()


def watch_optimizers() -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

    initialize = torch.optim.Optimizer.__init__

    @functools.wraps(initialize)
    def initialize_and_note(optimizer: Any, *args: Any, **kwargs: Any) -> None:
        initialize(optimizer, *args, **kwargs)
        optimizers.add(optimizer)

    torch.optim.Optimizer.__init__ = initialize_and_note
    register_optimizer_step_pre_hook(lambda *_: look())
    register_optimizer_step_post_hook(after_update)


def start() -> None:
    global use
    use = scanning.watch_memory_use().contents
