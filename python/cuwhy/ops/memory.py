"""CPU tensors over the bytes of CUDA tensors, with no copy."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from cuwhy.compat.transfer import FLOATS, NO_FLOATS
from cuwhy.native import core
from cuwhy.ops import errors

CPU = torch.device("cpu")
WRITABLE = 0x200  # PyBUF_WRITE
ELEMENTS = {**FLOATS, torch.complex64: FLOATS[torch.float32], torch.complex128: FLOATS[torch.float64]}


def storage_through_buffer(address: int, device: torch.device, size: int) -> Any:
    """For PyTorch 2.0, which cannot make a storage from an address."""
    if size == 0:
        return torch.frombuffer(bytearray(1), dtype=torch.uint8).untyped_storage()
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)
    buffer = prototype(("PyMemoryView_FromMemory", ctypes.pythonapi))(address, size, WRITABLE)
    return torch.frombuffer(buffer, dtype=torch.uint8).untyped_storage()


storage_at = getattr(torch._C, "_construct_storage_from_data_pointer", storage_through_buffer)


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


def checked_storage(actor: str, address: int, size: int, writes: bool) -> Any:
    """Does not wait for queued work, so a host function may call it."""
    host_address = core.checked_host_address(actor.encode(), writes, address, size)
    if host_address is None:
        raise errors.cuda_error(errors.ILLEGAL_ADDRESS, f"{actor} reaches memory that is not allocated")
    return storage_at(host_address, CPU, size)


class Views:
    """The views of one call. Tensors that share a storage keep doing so, for PyTorch's overlap checks."""

    def __init__(self, operator: str) -> None:
        self._operator = operator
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
            actor = f"`{self._operator}`, for a {describe(tensor)} tensor,"
            host, offset = checked_storage(actor, address + start, span(tensor), writes), 0
        view.set_(host, offset, tensor.shape, tensor.stride())
        if tensor.is_conj():
            torch._C._set_conj(view, True)
        if tensor.is_neg():
            torch._C._set_neg(view, True)
        return view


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
    if tensor.layout is not torch.strided or tensor.is_nested:
        return tensor.to(device), False
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    if not is_dense(tensor):
        tensor = tensor.clone()
    dtype = tensor.dtype
    result = torch.empty_strided(tensor.shape, tensor.stride(), dtype=dtype, device=device)
    size = tensor.numel() * tensor.element_size()
    return result, core.fill_fresh(result.data_ptr(), tensor.data_ptr(), size, ELEMENTS.get(dtype, NO_FLOATS))
