"""Moves plain tensors between the host and the device, several times as fast as `memory` does.

Each function gives None for anything unusual, and for everything where PyTorch lacks the C functions.
"""

from __future__ import annotations

import ctypes
from typing import Any, Iterable

import torch
from torch import Tensor

from cuwhy.compat.cuda import current_stream
from cuwhy.compat.names import optional
from cuwhy.native import core

# As in src/virtual_gpu/device/work/touch.h.
NO_FLOATS = 1
FLOATS = {torch.float16: 2, torch.bfloat16: 3, torch.float32: 4, torch.float64: 5}
INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
# A smaller result is copied faster than its storage is handed over.
WORTH_HANDING_OVER = 64 << 10


count_users = optional("torch._C:_storage_Use_Count")
storage_of = optional("torch._C:_storage_address")


def is_available() -> bool:
    binary = optional("torch._C:__file__")
    has_names = count_users and storage_of and binary and optional("torch:Tensor._cdata")
    return bool(has_names) and core.find_torch_abi(ctypes.CDLL(binary)._handle)


PLAIN_TYPES = {**FLOATS, **dict.fromkeys(INTEGERS, NO_FLOATS)} if is_available() else {}


def view_on_host(tensor: Any, gpus: set[int]) -> Tensor | None:
    """Of a dense CUDA tensor, whose GPU is added to `gpus`. PyTorch cannot tell that two views overlap."""
    gpu = tensor.get_device() if isinstance(tensor, Tensor) else -1
    if gpu < 0 or tensor.dtype not in PLAIN_TYPES or tensor.is_neg():
        return None
    gpus.add(gpu)
    return core.view_on_host(tensor._cdata)


def move_to_device(
    tensor: Tensor, index: int, given: Iterable[Any], maker: bytes | None = None
) -> Tensor | None:
    """None if it holds a NaN, too. It gives up its memory, unless it is among the `given` arguments.

    If it is the one result of the operator `maker`, whose arguments were all viewed here, that work is noted.
    """
    elements = PLAIN_TYPES.get(tensor.dtype)
    if elements is None or tensor.layout is not torch.strided or tensor.is_nested or tensor.is_neg():
        return None
    gives_up_storage = (
        tensor.nbytes >= WORTH_HANDING_OVER
        and not any(tensor is argument for argument in given)
        and count_users(storage_of(tensor)) == 1
    )
    return core.move_to_device(tensor._cdata, index, elements, gives_up_storage, maker, current_stream(index))
