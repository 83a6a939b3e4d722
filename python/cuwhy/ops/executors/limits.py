"""A result that the device has no room for is refused there, before the host tries to make it."""

from __future__ import annotations

import functools
import operator
import re
from typing import Any, Callable, Dict, Iterable

import torch

from cuwhy.ops.schema import Schema

Arguments = Dict[str, Any]

# Smaller results are made first, and refused when they move to the device.
WORTH_ASKING = 1 << 28
# So many of the widest type stay below that.
FEW_ELEMENTS = WORTH_ASKING // 16


def product(sizes: Iterable[int]) -> int:
    return functools.reduce(operator.mul, sizes, 1)


def tensors_among(arguments: Arguments) -> list[torch.Tensor]:
    return [value for value in arguments.values() if isinstance(value, torch.Tensor)]


def broadcast_bytes(arguments: Arguments) -> int:
    tensors = tensors_among(arguments)
    sizes: dict[int, int] = {}
    for tensor in tensors:
        for axis, size in enumerate(reversed(tensor.shape)):
            if size != 1 and sizes.setdefault(axis, size) != size:
                return 0
    return product(sizes.values()) * max(tensor.element_size() for tensor in tensors)


def comparison_bytes(arguments: Arguments) -> int:
    return broadcast_bytes(arguments) // max(tensor.element_size() for tensor in tensors_among(arguments))


def matrix_product_bytes(arguments: Arguments) -> int:
    left, right = tensors_among(arguments)[-2:]
    if left.dim() < 2 or left.dim() != right.dim() or left.shape[-1] != right.shape[-2]:
        return 0
    return product(left.shape[:-1]) * right.shape[-1] * left.element_size()


# Results that can be far larger than the inputs.
RESULT_BYTES = {
    **dict.fromkeys(["add", "sub", "mul", "div", "pow", "where", "maximum", "minimum"], broadcast_bytes),
    **dict.fromkeys(["mse_loss", "smooth_l1_loss", "huber_loss", "addcmul", "lerp"], broadcast_bytes),
    **dict.fromkeys(["eq", "ne", "lt", "le", "gt", "ge", "bitwise_and", "bitwise_or"], comparison_bytes),
    **dict.fromkeys(["mm", "addmm", "bmm", "baddbmm"], matrix_product_bytes),
}


def ask_device(size: int, device: torch.device) -> None:
    torch.empty(size, dtype=torch.uint8, device=device)


def size_check(schema: Schema) -> Callable[[Arguments, torch.device], None] | None:
    result_bytes = RESULT_BYTES.get(schema.base_name)
    if result_bytes is None or schema.declared_written:
        return None

    def check(arguments: Arguments, device: torch.device) -> None:
        if all(each.layout is torch.strided and not each.is_nested for each in tensors_among(arguments)):
            size = result_bytes(arguments)
            if size >= WORTH_ASKING:
                ask_device(size, device)

    return check


def raise_if_too_large(error: RuntimeError, device: torch.device) -> None:
    """Turns the host's refusal of an allocation into the device's."""
    refusal = re.search(r"DefaultCPUAllocator: .* allocate (\d+) bytes", str(error))
    if refusal:
        try:
            ask_device(int(refusal.group(1)), device)
        except RuntimeError as out_of_memory:
            raise out_of_memory from None
