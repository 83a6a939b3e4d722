"""CPU tensors over the bytes of CUDA tensors, with no copy."""

from __future__ import annotations

import ctypes
import functools
import operator
from typing import Any, Iterable

import torch

from cuwhy.compat.tensors import storage_at
from cuwhy.compat.transfer import FLOATS, NO_FLOATS
from cuwhy.native import core
from cuwhy.native.facts import Fact, fact
from cuwhy.ops import errors

CPU = torch.device("cpu")
ELEMENTS = {**FLOATS, torch.complex64: FLOATS[torch.float32], torch.complex128: FLOATS[torch.float64]}


def product(sizes: Iterable[int]) -> int:
    return functools.reduce(operator.mul, sizes, 1)


def span(tensor: torch.Tensor) -> int:
    """The bytes from a tensor's first element to the end of its last."""
    if tensor.is_contiguous():
        return tensor.numel() * tensor.element_size()
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return (last + 1) * tensor.element_size()


def describe(tensor: torch.Tensor) -> str:
    return f"{str(tensor.dtype).replace('torch.', '')}{list(tensor.shape)}"


def note_written(tensor: torch.Tensor) -> None:
    """For the init check, which hears of a host operator's outputs by itself."""
    if tensor.is_cuda and tensor.numel():
        core.note_written(tensor.data_ptr(), span(tensor))


def checked_storage(actor: Fact, address: int, size: int, writes: bool) -> Any:
    """Does not wait for queued work, so a host function may call it."""
    host_address = core.checked_host_address(core.word(actor).encode(), writes, address, size)
    if host_address is None:
        raise errors.cuda_error(errors.ILLEGAL_ADDRESS, fact("memory.unallocated", actor=actor))
    return storage_at(host_address, CPU, size)


class Views:
    """The views of one call. Tensors that share a storage keep doing so, for PyTorch's overlap checks."""

    def __init__(self, operator_name: str) -> None:
        self._operator = operator_name
        self._storages: dict[int, Any] = {}

    def of(self, tensor: torch.Tensor, writes: bool = False) -> torch.Tensor:
        view = torch.empty(0, dtype=tensor.dtype, device=CPU)
        if tensor.numel() == 0:
            return view.as_strided_(tensor.shape, tensor.stride())
        storage = tensor.untyped_storage()
        address, size = storage.data_ptr(), storage.nbytes()
        offset = tensor.storage_offset()
        start = offset * tensor.element_size()
        host = self._storages.get(address)
        if host is None:
            host_address = core.host_address(address, size)
            if host_address is not None:
                host = self._storages[address] = storage_at(host_address, CPU, size)
        if host is None or start + span(tensor) > size:
            # The storage is not what it was, as after `storage.resize_(0)`.
            actor = fact("memory.for-tensor", operator=self._operator, tensor=describe(tensor))
            host, offset = checked_storage(actor, address + start, span(tensor), writes), 0
        view.set_(host, offset, tensor.shape, tensor.stride())
        if tensor.is_conj():
            view = view.conj()
        return torch.ops.aten._neg_view(view) if tensor.is_neg() else view


def read(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor's values, on the CPU."""
    if not tensor.is_cuda:
        return tensor.detach()
    if hasattr(tensor, "untyped_storage"):
        return Views("reading an argument").of(tensor)
    return tensor.detach().cpu()


def peek(tensor: torch.Tensor) -> torch.Tensor | None:
    """A copy of the values that makes no CUDA call. None before PyTorch 1.10, or if the memory is gone."""
    size = span(tensor)
    address = core.host_address(tensor.data_ptr(), size)
    if address is None or not hasattr(torch, "frombuffer"):
        return None
    flat = torch.frombuffer(bytearray(ctypes.string_at(address, size)), dtype=tensor.dtype)
    return flat.as_strided(tensor.shape, tensor.stride())


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements fill their span, in whatever order."""
    if tensor.is_contiguous():
        return True
    expected = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1 and stride != expected:
            return False
        expected *= size
    return True


def upload(tensor: torch.Tensor, device: torch.device) -> tuple[torch.Tensor, bool]:
    """A new CUDA tensor with a CPU tensor's values and order in memory, and whether it holds a NaN."""
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        return tensor.to(device), False
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    if not is_dense(tensor):
        tensor = tensor.clone()
    dtype = tensor.dtype
    result = torch.empty_strided(tensor.shape, tensor.stride(), dtype=dtype, device=device)
    size = tensor.numel() * tensor.element_size()
    return result, core.fill_fresh(result.data_ptr(), tensor.data_ptr(), size, ELEMENTS.get(dtype, NO_FLOATS))
