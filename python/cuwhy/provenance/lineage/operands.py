"""What is remembered of a tensor. Holding the tensor itself would keep its memory from being freed."""

from __future__ import annotations

import ctypes
from typing import Any

import torch
from torch import Tensor

from cuwhy.native import core
from cuwhy.ops import memory
from cuwhy.provenance import names


class Operand:
    """It has as much of a tensor's interface as `names` needs to find its elements."""

    __slots__ = ("_address", "_element_size", "_strides", "data", "dtype", "is_cuda", "shape", "writer")

    def __init__(self, tensor: Tensor, writer: int = 0, keeps_values: bool = False) -> None:
        self._address, self._strides, self._element_size = (
            tensor.data_ptr(),
            tensor.stride(),
            tensor.element_size(),
        )
        self.shape, self.dtype, self.is_cuda, self.writer = tensor.shape, tensor.dtype, tensor.is_cuda, writer
        self.data = b""
        if keeps_values and 0 not in self.shape:
            size = memory.span(tensor)
            source = core.host_address(self._address, size) if self.is_cuda else self._address
            self.data = ctypes.string_at(source, size) if source else b""

    def data_ptr(self) -> int:
        return self._address

    def element_size(self) -> int:
        return self._element_size

    def stride(self) -> tuple[int, ...]:
        return self._strides

    def numel(self) -> int:
        return self.shape.numel()

    def address_of(self, position: tuple[int, ...]) -> int:
        return names.address_of(self, position)

    def position_of(self, address: int) -> tuple[int, ...] | None:
        return names.position_in(self, address)

    def values(self) -> Tensor:
        """Raises ValueError if they were not kept."""
        if 0 in self.shape:
            return torch.empty(self.shape, dtype=self.dtype, device=memory.CPU)
        return torch.frombuffer(bytearray(self.data), dtype=self.dtype).as_strided(self.shape, self._strides)

    def value_at(self, position: tuple[int, ...]) -> Any:
        return self.values()[position].item()
