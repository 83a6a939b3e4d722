"""What a dry call tells of the real one."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import torch
from torch import Tensor

from cuwhy.ops import memory


class Layout(NamedTuple):
    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype
    is_cuda: bool

    def describes(self, tensor: Tensor) -> bool:
        """As it does for most results."""
        return self.is_cuda and tensor.dtype is self.dtype and tensor.stride() == self.strides

    def imposed_on(self, tensor: Any) -> Any:
        """A result that only the backward pass reads may have another shape on the CPU, and keeps it."""
        if not isinstance(tensor, Tensor) or tensor.layout is not torch.strided or tensor.is_nested:
            return tensor
        if tensor.shape != self.shape or tensor.stride() == self.strides:
            return tensor if tensor.dtype is self.dtype else tensor.to(self.dtype)
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=memory.CPU).copy_(
            tensor
        )


class StaysOnCpu(NamedTuple):
    tensor: Tensor


def layouts_of(result: Any, given: Sequence[Tensor] = ()) -> Any:
    """In the result's own structure, with None for all but dense tensors that are not among the `given`."""
    if isinstance(result, (tuple, list)):
        return [layouts_of(item, given) for item in result]
    if not isinstance(result, Tensor) or result.layout is not torch.strided or result.is_nested:
        return None
    if result.is_quantized or any(result is each for each in given):
        return None
    strides = result.stride() if memory.is_dense(result) else torch.empty_like(result, device="meta").stride()
    return Layout(result.shape, strides, result.dtype, result.is_cuda)


def conform(result: Any, layouts: Any, marks_cpu: bool = True) -> Any:
    """Gives the CPU's results the types, strides and places of CUDA's."""
    if type(layouts) is Layout:
        if type(result) is Tensor and layouts.describes(result):
            return result
        result = layouts.imposed_on(result)
        return StaysOnCpu(result) if marks_cpu and not layouts.is_cuda else result
    if layouts is None or not isinstance(result, (tuple, list)) or len(result) != len(layouts):
        return result
    items = [conform(item, layout, marks_cpu) for item, layout in zip(result, layouts)]
    return items if isinstance(result, list) else tuple(items)


def bytes_in(layouts: Any) -> int:
    if type(layouts) is Layout:
        return layouts.shape.numel() * torch.empty(0, dtype=layouts.dtype, device=memory.CPU).element_size()
    return sum(map(bytes_in, layouts or ()))


class Forecast(NamedTuple):
    layouts: Any  # None if the call did not get to its end.
    is_accepted: bool  # As far as it got.
    is_complete: bool
    waits: bool  # Whether the host waits for the stream.
    bytes_to_reserve: int  # At its peak; 0 if making its results asks enough of the device.


NO_FORECAST = Forecast(None, is_accepted=False, is_complete=False, waits=False, bytes_to_reserve=0)
