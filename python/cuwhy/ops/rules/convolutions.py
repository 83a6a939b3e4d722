"""Convolutions that are valid, but so large that 32-bit indices in a closed library may not reach."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from cuwhy.native.facts import fact
from cuwhy.ops.memory import product
from cuwhy.ops.rules.requirement import Requirements, warn
from cuwhy.ops.rules.table import required_by

LARGEST_INDEX = 2**31 - 1


def for_each_axis(setting: Any, axes: int) -> list[int]:
    values = [setting] if isinstance(setting, int) else list(setting)
    return values * axes if len(values) == 1 else values


def positions(input: Tensor, weight: Tensor, stride: Any, padding: Any, dilation: Any) -> list[int]:
    """How often the window fits along each axis."""
    axes = weight.dim() - 2
    sizes = list(input.shape[-axes:])
    if padding == "same":
        return sizes
    settings = (
        for_each_axis(each, axes) for each in (stride, 0 if padding == "valid" else padding, dilation)
    )
    return [
        max(0, (size + 2 * pad - spread * (window - 1) - 1) // max(step, 1) + 1)
        for size, window, step, pad, spread in zip(sizes, weight.shape[2:], *settings)
    ]


@required_by("convolution", "conv1d", "conv2d", "conv3d", is_recorded=False)
def unfolded_size(
    input: Tensor,
    weight: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    transposed: bool = False,
) -> Requirements:
    """Counts one sample and one group: batches of this size are common, and libraries split them."""
    window = weight.shape[1:].numel()
    if weight.dim() < 3 or input.dim() < weight.dim() - 1 or input.numel() == 0:
        return []
    axes = weight.dim() - 2
    along = input.shape[-axes:] if transposed else positions(input, weight, stride, padding, dilation)
    count = product(along)
    if window * count > LARGEST_INDEX:
        sizes = fact(
            "unfolded.sizes",
            input=input.shape,
            weight=weight.shape,
            windows=count,
            window=window,
            total=window * count,
        )
        cause = {"id": "int32-overflow", "confidence": "possible", "message": sizes}
        remedies = [fact("advice.other-convolution"), fact("advice.batch-is-no-help")]
        warn(fact("unfolded.too-large"), cause, window * count, fact("unfolded.may-be-fine"), remedies)
    return []
