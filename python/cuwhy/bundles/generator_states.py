"""The random generators' states, which come first in the data of a kept batch.

The recorder copies those of Python and NumPy from where they lie. src/inspect/recording/generator_states.cpp
gives them the form that a bundle has.
"""

from __future__ import annotations

import functools
import random
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.compat import cuda, features, generators
from cuwhy.native.facts import fact


def take_torch_states(has_gpu: bool) -> list[Tensor]:
    states = [torch.default_generator.get_state()]
    if has_gpu:
        states.append(torch.cuda.default_generators[cuda.current_device()].get_state())
    return states


class States:
    """PyTorch's come first, and then `ranges`."""

    def __init__(self, has_gpu: bool, numpy_bit_generator: Any) -> None:
        self.has_gpu = has_gpu
        self.python = generators.python_generator()
        self.manifest: dict[str, Any] = {}
        self.size = 0
        self.ranges: list[int] = []
        self.torch_sizes = [len(state) for state in take_torch_states(has_gpu)]
        for name, size in zip(("torch", "cuda"), self.torch_sizes):
            self.manifest[name] = {"dtype": "uint8", "shape": [size], "contents": self._next_piece(size)}
        self._add("python", generators.python_places, version=random.Random.VERSION)
        if numpy_bit_generator is not None:
            self._add("numpy", lambda: generators.numpy_places(numpy_bit_generator))

    def _next_piece(self, size: int) -> dict[str, int]:
        self.size += size
        return {"offset": self.size - size, "size": size}

    def _add(self, name: str, find: Callable[[], generators.Places], **constants: Any) -> None:
        with features.feature(fact("feeding.generator", name=name)):
            for field, runs in find().items():
                piece = self._next_piece(sum(size for _, size in runs))
                self.manifest.setdefault(name, constants)[field] = piece
                self.ranges += [number for run in runs for number in run]


states_of = functools.lru_cache(maxsize=1)(States)
