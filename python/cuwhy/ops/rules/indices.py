"""Operators that use the values of one tensor as positions in another."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor

from cuwhy.native import core
from cuwhy.native.facts import Fact, fact
from cuwhy.ops.memory import product
from cuwhy.ops.rules import labels
from cuwhy.ops.rules.advice import Advice
from cuwhy.ops.rules.requirement import (
    INDEX,
    TOTAL,
    Bounds,
    Requirement,
    Requirements,
    Total,
    from_to,
    is_integer,
    or_falling,
    unguarded,
    with_advice,
)
from cuwhy.ops.rules.table import required_by


def within(argument: str, index: Any, size: int, place: Fact, low: int = 0) -> Requirements:
    if not is_integer(index):
        return []
    problem, expected = fact("index.outside", place=place), fact("index.valid", range=from_to(low, size))
    bounds, advice = Bounds(low, size - 1), Advice("for_indices", (size,))
    return [Requirement(INDEX, problem, argument, index, expected, bounds, advice=advice)]


def along(
    tensor: Tensor, dim: Any, index: Any, argument: str = "index", from_end: bool = False
) -> Requirements:
    shape = tensor.shape or (1,)
    # PyTorch launches nothing for an empty tensor.
    if not isinstance(dim, int) or not -len(shape) <= dim < len(shape) or tensor.numel() == 0:
        return []
    place = fact("place.dimension", dim=dim % len(shape), shape=tensor.shape)
    return within(argument, index, shape[dim], place, -shape[dim] if from_end else 0)


def rows(indices: Tensor, count: int, skipped: int | None = None) -> Requirements:
    if not is_integer(indices):
        return []
    problem, expected = fact("row.outside", count=count), fact("row.valid", range=from_to(0, count))
    bounds, advice = Bounds(0, count - 1, skipped), Advice("for_token_ids", (count,))
    return [Requirement(INDEX, problem, "indices", indices, expected, bounds, advice=advice)]


@required_by("embedding", "embedding_bag", "_embedding_bag", "_embedding_bag_forward_only")
@required_by("_embedding_bag_per_sample_weights_backward")
def embedding_rows(weight: Tensor, indices: Tensor) -> Requirements:
    return rows(indices, len(weight)) if weight.dim() == 2 else []


@required_by("embedding_renorm")
def renormalized_rows(self: Tensor, indices: Tensor) -> Requirements:
    return unguarded(along(self, 0, indices, "indices", from_end=True))


@required_by("embedding_dense_backward", "_embedding_bag_dense_backward")
def gradient_rows(indices: Tensor, num_weights: int, padding_idx: int = -1) -> Requirements:
    return with_advice(unguarded(rows(indices, num_weights, skipped=padding_idx)), fact("advice.ids-changed"))


@required_by("embedding_bag", "_embedding_bag", "_embedding_bag_forward_only")
def bag_offsets(indices: Tensor, offsets: Tensor) -> Requirements:
    if not is_integer(offsets) or offsets.dim() != 1 or len(offsets) == 0:
        return []
    count = indices.numel()

    def offenders(values: Tensor) -> Tensor:
        wrong = (values < 0) | (values > count)
        wrong[:1] |= values[:1] != 0
        return or_falling(wrong, values)

    return [
        Requirement(INDEX, fact("bag.outside"), "offsets", offsets, fact("bag.valid", count=count), offenders)
    ]


@required_by(
    "gather", "index_select", "index_add", "index_reduce", "index_copy", "scatter_add", "scatter_reduce"
)
def index_along_dimension(self: Tensor, dim: int, index: Tensor) -> Requirements:
    return along(self, dim, index) if self.layout is torch.strided else []


@required_by("index_add", "index_reduce")
def index_into_empty_dimension(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Requirements:
    if self.numel() > 0 or source.numel() == 0 or not -self.dim() <= dim < self.dim() or self.shape[dim] > 0:
        return []
    return within("index", index, 0, fact("place.dimension", dim=dim % self.dim(), shape=self.shape))


@required_by("scatter", is_planned=False)
def scatter_index(self: Tensor, dim: int, index: Tensor) -> Requirements:
    requirements = along(self, dim, index)
    may_be_one_hot = requirements and dim == -1 and self.dtype is torch.int64 and index.shape[-1:] == (1,)
    if may_be_one_hot and core.outermost_operator() == "aten::one_hot":
        return labels.within_classes("input", index.squeeze(-1), self.shape[dim])
    return requirements


@required_by("index_fill")
def index_from_either_end(self: Tensor, dim: int, index: Tensor) -> Requirements:
    return along(self, dim, index, from_end=True)


@required_by("take", "put")
def flat_index(self: Tensor, index: Tensor) -> Requirements:
    count = self.numel()
    return within("index", index, count, fact("place.elements", count=count), -count) if count else []


@required_by("index", "_index_put_impl", "index_put")
def index_for_each_dimension(self: Tensor, indices: Sequence[Tensor | None]) -> Requirements:
    if any(index is not None and index.numel() == 0 for index in indices):
        return []
    dim, requirements = 0, []
    for index in indices:
        requirements += along(self, dim, index, from_end=True)
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        dim += index.dim() if index is not None and is_mask else 1
    return requirements


@required_by("max_unpool2d", "max_unpool3d")
def unpooling_positions(indices: Tensor, output_size: Sequence[int]) -> Requirements:
    place = fact("place.output", size=list(output_size))
    return with_advice(within("indices", indices, product(output_size), place), fact("advice.unpool-size"))


def pooled_positions(input: Tensor, indices: Tensor, dimensions: int) -> Requirements:
    sizes = input.shape[-dimensions:]
    # A window that lies wholly in the padding gives -1.
    return unguarded(within("indices", indices, product(sizes), fact("place.input", size=sizes), low=-1))


@required_by(
    "max_pool2d_with_indices_backward", "adaptive_max_pool2d_backward", "fractional_max_pool2d_backward"
)
def pooled_positions_2d(self: Tensor, indices: Tensor) -> Requirements:
    return pooled_positions(self, indices, 2)


@required_by(
    "max_pool3d_with_indices_backward", "adaptive_max_pool3d_backward", "fractional_max_pool3d_backward"
)
def pooled_positions_3d(self: Tensor, indices: Tensor) -> Requirements:
    return pooled_positions(self, indices, 3)


@required_by("masked_scatter")
def enough_source_elements(self: Tensor, mask: Tensor, source: Tensor) -> Requirements:
    if mask.dtype is not torch.bool or mask.numel() == 0 or mask.device != self.device:
        return []
    needed = Total(mask, Bounds(0, source.numel()), self.numel() // mask.numel())
    value, expected = fact("elements", count=source.numel()), fact("source.needed", count=TOTAL)
    return [Requirement(INDEX, fact("source.short"), "source", source, expected, value=value, total=needed)]


@required_by("_weight_norm", "_weight_norm_interface", "_weight_norm_cuda_interface")
def gain_for_each_slice(v: Tensor, g: Tensor, dim: int = 0) -> Requirements:
    # Other dimensions are not fused, and broadcast.
    if v.dim() == 0 or dim not in (0, v.dim() - 1) or g.numel() >= v.shape[dim]:
        return []
    value, expected = fact("elements", count=g.numel()), fact("gains.needed", dim=dim, count=v.shape[dim])
    return unguarded([Requirement("bad-layout", fact("gains.short"), "g", g, expected, value=value)])
