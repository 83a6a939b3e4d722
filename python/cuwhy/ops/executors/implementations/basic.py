"""Softmax, dropout, losses and matrix products in the forms that only CUDA has."""

from __future__ import annotations

import torch
from torch import Tensor

from cuwhy.ops.executors import generators
from cuwhy.ops.executors.implementations.table import implements, wide

aten = torch.ops.aten


@implements("_softmax", "_softmax.out")
def softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return aten._softmax(self.float() if half_to_float else self, dim, False)


@implements("_log_softmax", "_log_softmax.out")
def log_softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return aten._log_softmax(self.float() if half_to_float else self, dim, False)


@implements("_softmax_backward_data", "_softmax_backward_data.out")
def softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype) -> Tensor:
    return aten._softmax_backward_data(grad_output, output, dim, output.dtype).to(input_dtype)


@implements("_log_softmax_backward_data", "_log_softmax_backward_data.out")
def log_softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype) -> Tensor:
    return aten._log_softmax_backward_data(grad_output, output, dim, output.dtype).to(input_dtype)


def drop(tensor: Tensor, keep: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    mask = torch.empty_like(tensor, dtype=torch.bool).bernoulli_(keep, generator=generator)
    return tensor * mask * (1 / keep if keep else 0.0), mask


@implements("native_dropout")
def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return input.clone(), torch.ones_like(input, dtype=torch.bool)
    return drop(input, 1 - p, generators.next_generator(generators.current.device))


@implements("_fused_dropout")
def fused_dropout(self: Tensor, p: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    output, mask = drop(self, p, generator)
    return output, mask.to(torch.uint8)


@implements("_masked_scale")
def masked_scale(self: Tensor, mask: Tensor, scale: float) -> Tensor:
    return self * mask * scale


@implements("histc", "histc.out")
def histogram(self: Tensor, bins: int, min: float, max: float) -> Tensor:
    """CUDA counts integers too."""
    return torch.histc(self if self.is_floating_point() else self.double(), bins, min, max).to(self.dtype)


@implements("nansum", "nansum.out")
def sum_without_nans(self: Tensor, dim: list[int] | None, keepdim: bool, dtype: torch.dtype | None) -> Tensor:
    if self.is_complex():
        return aten.sum(self.masked_fill(self.isnan(), 0), dim, keepdim, dtype=dtype)
    return aten.nansum(self, dim, keepdim, dtype=dtype)


def without_unread_labels(target: Tensor) -> Tensor:
    """A list ends at its first negative value, and only the CPU looks at the rest."""
    return target.masked_fill((target < 0).cumsum(-1) > 0, -1)


@implements("multilabel_margin_loss_forward", "multilabel_margin_loss_forward.output")
def label_list_loss(self: Tensor, target: Tensor, reduction: int) -> Tensor:
    return aten.multilabel_margin_loss_forward(self, without_unread_labels(target), reduction)


@implements("multilabel_margin_loss_backward", "multilabel_margin_loss_backward.grad_input")
def label_list_loss_backward(
    grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, is_target: Tensor
) -> Tensor:
    return aten.multilabel_margin_loss_backward(
        grad_output, self, without_unread_labels(target), reduction, is_target
    )


@implements("mm.dtype", "mm.dtype_out", "bmm.dtype", "bmm.dtype_out")
def product_with_type(self: Tensor, mat2: Tensor, out_dtype: torch.dtype) -> Tensor:
    return (wide(self) @ wide(mat2)).to(out_dtype)


@implements("addmm.dtype", "addmm.dtype_out")
def addmm_with_type(
    self: Tensor, mat1: Tensor, mat2: Tensor, out_dtype: torch.dtype, beta: float, alpha: float
) -> Tensor:
    return torch.addmm(wide(self), wide(mat1), wide(mat2), beta=beta, alpha=alpha).to(out_dtype)


@implements("baddbmm.dtype", "baddbmm.dtype_out")
def baddbmm_with_type(
    self: Tensor, batch1: Tensor, batch2: Tensor, out_dtype: torch.dtype, beta: float, alpha: float
) -> Tensor:
    return torch.baddbmm(wide(self), wide(batch1), wide(batch2), beta=beta, alpha=alpha).to(out_dtype)


@implements("_conv_depthwise2d", "_conv_depthwise2d.out", "conv_depthwise3d")
def depthwise_convolution(
    self: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> Tensor:
    arguments = (stride, padding, dilation, False, [0] * (self.dim() - 2), self.shape[1])
    return aten.convolution(wide(self), wide(weight), wide(bias), *arguments).to(self.dtype)
