"""Hands each batch that a DataLoader gives to the recorder. schema/bundle.md has the form."""

from __future__ import annotations

import array
import atexit
import bisect
import collections
import contextlib
import itertools
import random
import struct
import sys
from collections import UserDict
from typing import Any

import torch
from torch import Tensor

from cuwhy.boot import failures
from cuwhy.compat import features, loader
from cuwhy.native import journal, recorder
from cuwhy.native.facts import encode, fact
from cuwhy.ops import memory
from cuwhy.provenance import containers
from cuwhy.provenance.sources import holding, loading

MOST_BYTES = 255 << 20
MOST_PARTS = 2048
DEEPEST = 6
LONGEST_TEXT = 200

# The recorder has the addresses of these tensors. By step.
_held: dict[int, list[Tensor]] = {}
_latest: collections.deque[tuple[Any, list[Any]]] = collections.deque(maxlen=64)


class Encoder:
    """Looks only into plain containers and attributes, so that none of the program's code runs."""

    def __init__(self) -> None:
        self.tensors: list[dict[str, Any]] = []
        self.is_plain = True  # Whether the structure alone gives the batch back.
        self._contents: list[tuple[dict[str, Any], Tensor]] = []
        self._parts = 0

    def value(self, value: Any, path: list[Any]) -> Any:
        self._parts += 1
        kind = type(value)
        if self._parts > MOST_PARTS or len(path) > DEEPEST:
            self.is_plain = False
            return None
        if value is None or kind in (bool, int) or (kind is str and len(value) <= LONGEST_TEXT):
            return value
        if kind is float:
            return {"float": repr(value)}
        if containers.is_plain(value) and value.device.type == "cpu" and not value.is_quantized:
            self.tensors.append(self.tensor(value, {"path": path}))
            return {"tensor": len(self.tensors) - 1}
        self.is_plain &= kind in (dict, list, tuple)
        if isinstance(value, (list, tuple)):
            items = [self.value(item, [*path, i]) for i, item in zip(range(MOST_PARTS), value)]
            return {"list" if isinstance(value, list) else "tuple": items}
        value = value.data if isinstance(value, UserDict) else value
        if isinstance(value, dict):
            pairs = [
                pair for _, pair in zip(range(MOST_PARTS), dict.items(value)) if type(pair[0]) in (str, int)
            ]
            self.is_plain &= len(pairs) == len(value)
            return {"dict": [[key, self.value(item, [*path, key])] for key, item in pairs]}
        if not isinstance(value, (Tensor, torch.nn.Module, type)):
            for name, item in list(getattr(value, "__dict__", {}).items()):
                self.value(item, [*path, {"attribute": name}])
        return None

    def tensor(self, tensor: Tensor, entry: dict[str, Any]) -> dict[str, Any]:
        entry.update(dtype=str(tensor.dtype)[len("torch.") :], shape=list(tensor.shape))
        self._contents.append((entry, tensor))
        return entry

    def sources(self) -> list[tuple[int, int]]:
        """Where the program has its tensors, from which it will copy them to the GPU."""
        return [
            (tensor.data_ptr(), memory.span(tensor)) for entry, tensor in self._contents if "path" in entry
        ]

    def lay_out(self) -> list[Tensor]:
        """The smallest first: the recorder copies those at once, and labels are small."""
        tensors, end = [], 0
        sized = [(tensor.numel() * tensor.element_size(), entry, tensor) for entry, tensor in self._contents]
        for size, entry, tensor in sorted(sized, key=lambda each: each[0]):
            if end + size > MOST_BYTES:
                break
            tensors.append(tensor.contiguous())
            entry["contents"] = {"offset": end, "size": size}
            end += size
        return tensors


def generator_states(encoder: Encoder) -> dict[str, Any]:
    version, words, gauss = random.getstate()
    states = {
        "torch": encoder.tensor(torch.default_generator.get_state(), {}),
        "python": {"version": version, "words": struct.pack(f"<{len(words)}I", *words).hex(), "gauss": gauss},
    }
    if torch.cuda.is_initialized():
        states["cuda"] = encoder.tensor(
            torch.cuda.default_generators[torch.cuda.current_device()].get_state(), {}
        )
    # NumPy imports its generators on first use.
    generators = sys.modules.get("numpy.random")
    if generators is not None:
        state = generators.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            words, position = state["state"]["key"].tobytes().hex(), state["state"]["pos"]
            states["numpy"] = {
                "words": words,
                "position": position,
                "gauss": state["gauss"] if state["has_gauss"] else None,
            }
    return states


def samples_of(indices: list[Any]) -> list[Any] | None:
    if not indices or len(indices) > 16 * MOST_PARTS:
        return None
    try:
        return [index if type(index) is str else index.__index__() for index in indices]
    except (AttributeError, TypeError):
        return None


def tell_rank() -> None:
    """mp.spawn sets no variable for it."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        journal.append({"rank": torch.distributed.get_rank()})


def hand_over(manifest: bytes, tensors: list[Tensor], sources: list[tuple[int, int]]) -> None:
    """Only those that the recorder does not copy at once have to stay in memory."""
    sizes = [tensor.numel() * tensor.element_size() for tensor in tensors]
    copied = bisect.bisect_right(list(itertools.accumulate(sizes)), recorder.BATCH_BYTES - len(manifest))
    held = holding.hold(tensors[copied:])
    pieces = array.array("Q")
    for tensor, size in zip(tensors[:copied] + held, sizes):
        pieces.extend((tensor.data_ptr(), size))
    pieces.extend(itertools.chain.from_iterable(sources))
    step = recorder.keep_batch(manifest, pieces.buffer_info()[0], len(sizes), len(sizes) + len(sources))
    if held:
        _held[step] = held
    for dropped in [each for each in list(_held) if not recorder.is_batch_kept(each)]:
        _held.pop(dropped, None)


def keep(loaded: loading.Loaded) -> None:
    if torch.utils.data.get_worker_info() is not None or recorder.start() is None:
        return
    if recorder.step() == 0:
        atexit.register(recorder.finish)
        tell_rank()
    dataset, indices = loader.dataset_of(loaded.iterator), loaded.samples
    _latest.append((loading.weakly(dataset), indices))
    encoder = Encoder()
    structure = encoder.value(loaded.batch, [])
    manifest = {
        "dataset": type(dataset).__qualname__,
        "key": loading.key_of(dataset, indices),
        "samples": samples_of(indices),
        "tensors": encoder.tensors,
        "generators": generator_states(encoder),
    }
    if encoder.is_plain:
        manifest["structure"] = structure
    tensors = encoder.lay_out()
    hand_over(encode(manifest), tensors, encoder.sources())


def on_batch(loaded: loading.Loaded) -> None:
    with features.feature(fact("feature.batches")):
        keep(loaded)


def note_rows(error: BaseException) -> None:
    """Only this process knows its data sets, and only the report will know the sample."""
    from cuwhy.provenance.sources import rows

    for dataset, samples in _latest if failures.classify(error)["kind"] == "cuda" else ():
        key = loading.key_of(dataset(), samples)
        with contextlib.suppress(Exception):
            found = (
                []
                if loading.files_of_batch(key)
                else [rows.of_sample(dataset(), each, may_load=False) for each in samples]
            )
            if any(row and row.line for row in found):
                loading.save_files(
                    key, [f"{row.file}:{row.line}" if row and row.line else "" for row in found]
                )


def install() -> None:
    failures.explainers.append(note_rows)
    loading.listen(on_batch)
