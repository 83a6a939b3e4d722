"""Picks the calls for which the processor's flags tell whether the result holds a new infinity or NaN."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from cuwhy.ops import memory
from cuwhy.ops.call import Arguments
from cuwhy.ops.schema import Schema

# Other operators go through libraries that write such values without computing them.
PLAIN = ("add", "sub", "mul", "div", "addcmul", "addcdiv", "lerp")
# Narrower types are rounded in software.
TYPES = (torch.float32, torch.float64)
# Fewer are searched faster than all threads are asked.
FEWEST_ELEMENTS = 1 << 17


def may_tell(schema: Schema) -> bool:
    return schema.name.startswith("aten::") and schema.base_name.replace("_foreach_", "") in PLAIN


def is_plain(value: Any) -> bool:
    """An infinite number raises no flag, and one from the host has not been searched."""
    if isinstance(value, Tensor):
        return value.is_cuda and value.dtype in TYPES and value.dtype in memory.ELEMENTS
    if isinstance(value, (list, tuple)):
        return all(map(is_plain, value))
    return value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def tell_of(arguments: Arguments) -> bool:
    first = arguments["self"]
    tensors = first if isinstance(first, (list, tuple)) else (first,)
    count = sum(each.numel() for each in tensors if isinstance(each, Tensor))
    return count >= FEWEST_ELEMENTS and all(map(is_plain, arguments.values()))
