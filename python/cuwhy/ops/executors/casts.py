"""A GPU's casts from floats to integers saturate, where x86's give the least integer."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.ops.call import Arguments

# The type that a kernel converts to, before it cuts the value down.
THROUGH = {
    torch.uint8: torch.int64,
    torch.int8: torch.int32,
    torch.int16: torch.int32,
    torch.int32: torch.int32,
    torch.int64: torch.int64,
}


def saturates(arguments: Arguments) -> bool:
    """Of a `copy_`. One that waits converts on the CPU, if either side is there."""
    target, source = arguments["self"], arguments["src"]
    if target.dtype not in THROUGH or not isinstance(source, Tensor) or not source.is_floating_point():
        return False
    return (target.is_cuda and source.is_cuda) or bool(arguments.get("non_blocking"))


def saturated(values: Tensor, dtype: torch.dtype) -> Tensor:
    through = THROUGH[dtype]
    least, most = torch.iinfo(through).min, torch.iinfo(through).max
    wide = values if values.dtype is torch.float64 else values.float()
    result = wide.to(through)
    # The CPU gives this for all that is out of range.
    if not (result == least).any():
        return result
    # PTX ISA, "cvt": a NaN gives 0, unless either side has 64 bits.
    for_nan = least if values.dtype is torch.float64 or through is torch.int64 else 0
    return result.masked_fill_(wide >= -float(least), most).masked_fill_(wide.isnan(), for_nan)


def copy(arguments: Arguments, _: Any) -> Tensor:
    target = arguments["self"]
    return target.copy_(saturated(arguments["src"], target.dtype))
