"""RMSNorm, SyncBatchNorm's pieces, and layer normalisation with CUDA's float32 statistics."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.ops.executors.implementations.table import implements, like, wide

aten = torch.ops.aten


@implements("native_layer_norm")
def layer_norm(
    input: Tensor, normalized_shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    output, mean, rstd = aten.native_layer_norm(wide(input), normalized_shape, wide(weight), wide(bias), eps)
    return like(output, input), mean, rstd


@implements("native_layer_norm_backward")
def layer_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: list[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    output_mask: list[bool],
) -> tuple[Any, ...]:
    statistics_and_parameters = map(wide, (mean, rstd, weight, bias))
    gradients = aten.native_layer_norm_backward(
        wide(grad_out), wide(input), normalized_shape, *statistics_and_parameters, output_mask
    )
    return tuple(like(gradient, input) for gradient in gradients)


def trailing_axes(normalized_shape: list[int]) -> list[int]:
    return list(range(-len(normalized_shape), 0))


@implements("_fused_rms_norm")
def rms_norm(
    input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float | None
) -> tuple[Tensor, Tensor]:
    x = wide(input).contiguous()
    mean_square = (x * x).mean(trailing_axes(normalized_shape), keepdim=True)
    rstd = (mean_square + (torch.finfo(x.dtype).eps if eps is None else eps)).rsqrt()
    return like(x * rstd if weight is None else x * rstd * weight, input), rstd


@implements("_fused_rms_norm_backward")
def rms_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: list[int],
    rstd: Tensor,
    weight: Tensor | None,
    output_mask: list[bool],
) -> tuple[Any, ...]:
    normalized = wide(input) * rstd
    grad = wide(grad_out) if weight is None else wide(grad_out) * weight
    projection = (grad * normalized).mean(trailing_axes(normalized_shape), keepdim=True)
    grad_input = (rstd * (grad - normalized * projection)).contiguous()
    grad_weight = (grad_out * normalized).sum_to_size(normalized_shape)
    gradients = like(grad_input, input), like(grad_weight, weight)
    return tuple(gradient if wanted else None for gradient, wanted in zip(gradients, output_mask))


def all_but_channels(input: Tensor) -> list[int]:
    return [0, *range(2, input.dim())]


def by_channel(vector: Tensor, input: Tensor) -> Tensor:
    return vector.reshape(-1, *[1] * (input.dim() - 2))


@implements("batch_norm_stats")
def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(wide(input), all_but_channels(input), unbiased=False)
    return mean, (variance + eps).rsqrt()


@implements("batch_norm_gather_stats_with_counts")
def gather_stats_with_counts(
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    """`mean` and `invstd` have a row for each rank."""
    weights = counts.to(mean.dtype).reshape(-1, 1)
    total = weights.sum()
    variances = torch.where(weights > 0, invstd.pow(-2) - eps, torch.zeros_like(invstd))
    overall_mean = (mean * weights).sum(0) / total
    squares = ((variances + (mean - overall_mean).square()) * weights).sum(0)
    for running, value in ((running_mean, overall_mean), (running_var, squares / (total - 1))):
        if running is not None:
            running.copy_((1 - momentum) * running + momentum * value)
    return overall_mean, (squares / total + eps).rsqrt()


@implements("batch_norm_gather_stats")
def gather_stats(
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    count: int,
) -> tuple[Tensor, Tensor]:
    counts = mean.new_full(mean.shape[:1], count)
    return gather_stats_with_counts(mean, invstd, running_mean, running_var, momentum, eps, counts)


@implements("batch_norm_elemt", "batch_norm_elemt.out")
def batch_norm_apply(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor
) -> Tensor:
    scale = invstd if weight is None else invstd * weight
    output = (wide(input) - by_channel(mean, input)) * by_channel(scale, input)
    return like(output if bias is None else output + by_channel(bias, input), input)


@implements("batch_norm_backward_reduce")
def batch_norm_backward_reduce(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> tuple[Any, ...]:
    axes = all_but_channels(input)
    sum_dy = wide(grad_out).sum(axes)
    sum_dy_xmu = (wide(grad_out) * (wide(input) - by_channel(mean, input))).sum(axes)
    return (
        sum_dy if input_g else None,
        sum_dy_xmu if input_g else None,
        like(sum_dy_xmu * invstd, weight) if weight_g else None,
        like(sum_dy, weight) if bias_g else None,
    )


@implements("batch_norm_backward_elemt")
def batch_norm_backward_apply(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
) -> Tensor:
    total = count.sum()
    centred = wide(input) - by_channel(mean, input)
    slope = by_channel(invstd * invstd * sum_dy_xmu / total, input)
    scale = by_channel(invstd if weight is None else invstd * weight, input)
    return like((wide(grad_out) - by_channel(sum_dy / total, input) - centred * slope) * scale, input)
