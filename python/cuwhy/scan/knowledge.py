"""How far a tensor's values can be trusted. The core keeps that for each allocation."""

from __future__ import annotations

import torch
from torch import Tensor

from cuwhy.native import scanning
from cuwhy.provenance.sources.holding import storage_bytes

# As in src/virtual_gpu/device/scanning.h.
FILLED, KNOWN, GUESSED, UNKNOWN, FRESH, WEIGHT = range(6)


def is_dense(tensor: Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


def of(tensor: Tensor) -> int:
    if not tensor.is_cuda:
        return KNOWN
    return scanning.knowledge_at(tensor.data_ptr()) if is_dense(tensor) else GUESSED


def note(tensor: Tensor, level: int) -> None:
    """For its whole storage. A weight stays one."""
    if tensor.is_cuda and is_dense(tensor):
        scanning.set_knowledge(tensor.data_ptr(), level)


def fills_storage(tensor: Tensor) -> bool:
    return tensor.numel() * tensor.element_size() == storage_bytes(tensor) and 0 not in tensor.stride()


def after_write(tensor: Tensor, level: int) -> int:
    """What its storage would be, once values of this level are written to the tensor."""
    before = of(tensor)
    if before == WEIGHT or type(tensor) is torch.nn.Parameter and tensor.is_floating_point():
        return WEIGHT
    return level if before == FRESH or (is_dense(tensor) and fills_storage(tensor)) else max(before, level)


def note_skipped_write(tensor: Tensor) -> None:
    """Integers that were there are better guesses than zeros."""
    before = of(tensor)
    after = GUESSED if before <= GUESSED and not tensor.is_floating_point() else UNKNOWN
    if before not in (after, WEIGHT):
        note(tensor, after)
