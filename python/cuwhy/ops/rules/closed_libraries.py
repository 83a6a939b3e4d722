"""Shapes that NVIDIA's own libraries refuse, where PyTorch hands them over all the same."""

from __future__ import annotations

from typing import Sequence

import torch
from torch import Tensor

from cuwhy.compat import cudnn
from cuwhy.native.facts import Fact, fact
from cuwhy.ops.rules.requirement import Requirements, warn
from cuwhy.ops.rules.table import required_by

LONGEST_AXIS = 65535


def warn_of_cudnn(what: Fact, reason: Fact, value: int, remedy: Fact) -> None:
    """It is off here, and its versions differ."""
    cause = {"id": "launch-limits", "confidence": "likely", "message": reason}
    warn(what, cause, value, fact("cudnn.not-supported"), [fact("advice.or-without-cudnn", remedy=remedy)])


@required_by("grid_sampler", "grid_sampler_2d", is_recorded=False)
def sampled_batch(
    input: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Requirements:
    if input.dim() != 4 or len(input) <= LONGEST_AXIS or input.shape[1] > 1024 or input.numel() >= 2**31:
        return []
    if cudnn.would_serve_sampler(input, interpolation_mode, padding_mode, align_corners):
        reason = fact("cudnn.images", count=len(input), most=LONGEST_AXIS)
        warn_of_cudnn(fact("cudnn.large-batch"), reason, len(input), fact("advice.split-batch"))
    return []


def refuse_odd_half_transform(tensor: Tensor, sizes: Sequence[int]) -> Requirements:
    """PyTorch checks this only once cuFFT has started."""
    if (
        tensor.is_cuda
        and tensor.dtype in (torch.float16, torch.complex32)
        and any(size & (size - 1) for size in sizes)
    ):
        raise RuntimeError(
            "cuFFT only supports dimensions whose sizes are powers of two when computing in half precision, "
            f"but got a signal size of{list(sizes)}"
        )
    return []


@required_by("_fft_r2c", "_fft_c2c", is_recorded=False)
def half_transform(self: Tensor, dim: Sequence[int]) -> Requirements:
    return refuse_odd_half_transform(self, [self.shape[each] for each in dim])


@required_by("_fft_c2r", is_recorded=False)
def half_transform_to_real(self: Tensor, dim: Sequence[int], last_dim_size: int) -> Requirements:
    return refuse_odd_half_transform(self, [*(self.shape[each] for each in dim[:-1]), last_dim_size])
