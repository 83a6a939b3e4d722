"""Plausible values for what was skipped, so that a program that reads its results keeps to its path."""

from __future__ import annotations

import dataclasses

import torch
from torch import Tensor

from cuwhy.native import scanning
from cuwhy.ops import memory
from cuwhy.scan import knowledge

# A scalar is mostly a loss. It falls with each step, alike on all ranks, so a loop that waits for it ends.
FIRST_SCALAR, DECAY, LEAST_SCALAR = 0.5, 0.97, 1e-7


@dataclasses.dataclass
class State:
    steps: int = 0
    # Since the last batch or step, the program has seen guesses from which it may have made sizes or indices.
    has_spread: bool = False
    has_left_device: bool = False  # So a float on the CPU may be a guess.


state = State()
_generator = torch.Generator().manual_seed(0)


def write_plausible(values: Tensor, spread: float = 0) -> None:
    """On the CPU. Zero is a valid index, and floats between 0 and 1 suit the most. Logits need a `spread`."""
    sizes = [size if stride else min(size, 1) for size, stride in zip(values.shape, values.stride())]
    values = values.as_strided(sizes, values.stride())
    if not values.is_floating_point():
        values.zero_()
    elif values.numel() == 1:
        values.fill_(max(FIRST_SCALAR * DECAY**state.steps, LEAST_SCALAR))
    else:
        drawn = torch.rand(sizes, generator=_generator, device=memory.CPU, dtype=torch.float32)
        values.copy_((drawn - 0.5) * spread if spread else drawn * 0.98 + 0.01)


def fill(tensor: Tensor, spread: float = 0) -> None:
    """Gives it values if it has none. They last if they are all that its storage holds."""
    if knowledge.of(tensor) > knowledge.GUESSED and tensor.numel():
        write_plausible(memory.read(tensor), spread)
        if knowledge.fills_storage(tensor):
            knowledge.note(tensor, knowledge.GUESSED)


def clear_on_host(tensor: Tensor) -> None:
    """Large results, such as a checkpoint's, take no memory as zeros."""
    if memory.is_dense(tensor):
        scanning.clear_lazily(tensor.data_ptr(), tensor.numel() * tensor.element_size())
    else:
        tensor.zero_()


def make_finite(tensor: Tensor) -> None:
    """Minus infinity stays, since masks hold it on purpose."""
    is_float = tensor.is_floating_point() and tensor.element_size() > 1
    if (
        tensor.is_cuda
        and is_float
        and knowledge.is_dense(tensor)
        and 0 not in (tensor.numel(), *tensor.stride())
    ):
        memory.read(tensor).nan_to_num_(FIRST_SCALAR, 1.0, float("-inf"))
