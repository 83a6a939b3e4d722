"""Convolutions that are valid, but so large that 32-bit indices in a closed library may not reach."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from cuwhy.ops.rules.table import required_by, warn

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


@required_by("convolution", "conv1d", "conv2d", "conv3d")
def unfolded_size(
    input: Tensor,
    weight: Tensor,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    transposed: bool = False,
) -> None:
    """Counts one sample and one group: batches of this size are common, and libraries split them."""
    window = weight.shape[1:].numel()
    if weight.dim() < 3 or input.dim() < weight.dim() - 1 or input.numel() == 0:
        return
    axes = weight.dim() - 2
    along = input.shape[-axes:] if transposed else positions(input, weight, stride, padding, dilation)
    count = 1
    for size in along:
        count *= size
    if window * count > LARGEST_INDEX:
        warn_of_size(input, weight, window, count)


def warn_of_size(input: Tensor, weight: Tensor, window: int, count: int) -> None:
    finding: dict[str, Any] = {
        "message": "this convolution unfolds past 2^31 elements",
        "operator": "aten::convolution",
        "causes": [
            {
                "id": "int32-overflow",
                "confidence": "possible",
                "message": f"one sample of {list(input.shape)}, under weights of {list(weight.shape)}, has "
                f"{count} windows of {window} values, or {window * count} in all; "
                "an algorithm that counts them in 32 bits would overflow",
                "evidence": [{"value": str(window * count)}],
            }
        ],
        "notes": [
            "the arguments are valid, and cuDNN was not checked: this matters only if a GPU fails here",
        ],
        "help": [
            "if it does, set `torch.backends.cudnn.benchmark = False`, then `enabled = False`; "
            "or use smaller windows, or a newer cuDNN",
            "a smaller batch does not change this count",
        ],
    }
    warn(finding)
