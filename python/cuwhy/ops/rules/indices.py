"""Operators that use the values of one tensor as positions in another."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor

from cuwhy.native import core
from cuwhy.ops.executors.limits import product
from cuwhy.ops.rules import advice
from cuwhy.ops.rules.labels import bad_label
from cuwhy.ops.rules.table import (
    INDEX,
    Violation,
    from_to,
    is_integer,
    outside,
    read,
    required_by,
    unguarded,
    violation,
)


def bad_index(argument: str, index: Any, size: int, place: str, low: int = 0) -> Violation | None:
    if not is_integer(index):
        return None
    values = read(index)
    wrong = outside(values, low, size)
    if wrong is None:
        return None
    expected = f"the valid indices are {from_to(low, size)}"
    found = violation(INDEX, f"was given an index outside {place}", argument, index, wrong, expected)
    if found:
        found.help = advice.for_indices(values, size)
    return found


def bad_index_along(
    tensor: Tensor, dim: Any, index: Any, argument: str = "index", from_end: bool = False
) -> Violation | None:
    shape = tensor.shape or (1,)
    # PyTorch launches nothing for an empty tensor.
    if not isinstance(dim, int) or not -len(shape) <= dim < len(shape) or tensor.numel() == 0:
        return None
    place = f"dimension {dim % len(shape)} of a tensor of shape {list(tensor.shape)}"
    return bad_index(argument, index, shape[dim], place, -shape[dim] if from_end else 0)


def bad_row(indices: Tensor, rows: int, skipped: int | None = None) -> Violation | None:
    if not is_integer(indices):
        return None
    values = read(indices)
    wrong = outside(values, 0, rows)
    if wrong is not None and skipped is not None:
        wrong &= values != skipped
    problem = f"was given an id outside its table of {rows} rows"
    found = violation(INDEX, problem, "indices", indices, wrong, f"the valid rows are {from_to(0, rows)}")
    if found:
        found.help = advice.for_token_ids(values, rows)
    return found


@required_by("embedding", "embedding_bag", "_embedding_bag", "_embedding_bag_forward_only")
@required_by("_embedding_bag_per_sample_weights_backward")
def embedding_rows(weight: Tensor, indices: Tensor) -> Violation | None:
    return bad_row(indices, len(weight)) if weight.dim() == 2 else None


@required_by("embedding_renorm")
def renormalized_rows(self: Tensor, indices: Tensor) -> Violation | None:
    return unguarded(bad_index_along(self, 0, indices, "indices", from_end=True))


@required_by("embedding_dense_backward", "_embedding_bag_dense_backward")
def gradient_rows(indices: Tensor, num_weights: int, padding_idx: int = -1) -> Violation | None:
    found = unguarded(bad_row(indices, num_weights, skipped=padding_idx))
    if found:
        found.help = [
            "the ids changed after the forward pass; give the look-up a copy if their buffer is reused"
        ]
    return found


@required_by("embedding_bag", "_embedding_bag", "_embedding_bag_forward_only")
def bag_offsets(indices: Tensor, offsets: Tensor) -> Violation | None:
    if not is_integer(offsets) or offsets.dim() != 1 or len(offsets) == 0:
        return None
    values, count = read(offsets), indices.numel()
    wrong = (values < 0) | (values > count)
    wrong[0] |= values[0] != 0
    if not wrong.any():
        wrong[1:] = values[1:] < values[:-1]
    expected = f"offsets must start at 0, never fall, and end by {count}, the number of ids"
    return violation(INDEX, "was given a bag that lies outside its ids", "offsets", offsets, wrong, expected)


@required_by(
    "gather", "index_select", "index_add", "index_reduce", "index_copy", "scatter_add", "scatter_reduce"
)
def index_along_dimension(self: Tensor, dim: int, index: Tensor) -> Violation | None:
    return bad_index_along(self, dim, index) if self.layout is torch.strided else None


@required_by("scatter")
def scatter_index(self: Tensor, dim: int, index: Tensor) -> Violation | None:
    found = bad_index_along(self, dim, index)
    if found and core.outermost_operator() == "aten::one_hot":
        return bad_label("input", index.squeeze(-1), self.shape[dim])
    return found


@required_by("index_fill")
def index_from_either_end(self: Tensor, dim: int, index: Tensor) -> Violation | None:
    return bad_index_along(self, dim, index, from_end=True)


@required_by("take", "put")
def flat_index(self: Tensor, index: Tensor) -> Violation | None:
    count = self.numel()
    return bad_index("index", index, count, f"a tensor of {count} elements", -count) if count else None


@required_by("index", "_index_put_impl", "index_put")
def index_for_each_dimension(self: Tensor, indices: Sequence[Tensor | None]) -> Violation | None:
    if any(index is not None and index.numel() == 0 for index in indices):
        return None
    dim = 0
    for index in indices:
        found = bad_index_along(self, dim, index, from_end=True)
        if found:
            return found
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        dim += index.dim() if index is not None and is_mask else 1
    return None


@required_by("max_unpool2d", "max_unpool3d")
def unpooling_positions(indices: Tensor, output_size: Sequence[int]) -> Violation | None:
    found = bad_index("indices", indices, product(output_size), f"an output of size {list(output_size)}")
    if found:
        found.help = [
            "pass the size that the pooling was given as `output_size`: an odd size cannot be inferred"
        ]
    return found


def pooled_positions(input: Tensor, indices: Tensor, dimensions: int) -> Violation | None:
    sizes = list(input.shape[-dimensions:])
    # A window that lies wholly in the padding gives -1.
    return unguarded(bad_index("indices", indices, product(sizes), f"an input of size {sizes}", low=-1))


@required_by(
    "max_pool2d_with_indices_backward", "adaptive_max_pool2d_backward", "fractional_max_pool2d_backward"
)
def pooled_positions_2d(self: Tensor, indices: Tensor) -> Violation | None:
    return pooled_positions(self, indices, 2)


@required_by(
    "max_pool3d_with_indices_backward", "adaptive_max_pool3d_backward", "fractional_max_pool3d_backward"
)
def pooled_positions_3d(self: Tensor, indices: Tensor) -> Violation | None:
    return pooled_positions(self, indices, 3)


@required_by("masked_scatter")
def enough_source_elements(self: Tensor, mask: Tensor, source: Tensor) -> Violation | None:
    if mask.dtype is not torch.bool or mask.numel() == 0 or mask.device != self.device:
        return None
    needed = int(read(mask).sum()) * (self.numel() // mask.numel())
    if needed <= source.numel():
        return None
    value, expected = f"{source.numel()} elements", f"the mask selects {needed}"
    return Violation(INDEX, "ran out of source elements", "source", source, None, value, expected)


@required_by("_weight_norm", "_weight_norm_interface", "_weight_norm_cuda_interface")
def gain_for_each_slice(v: Tensor, g: Tensor, dim: int = 0) -> Violation | None:
    # Other dimensions are not fused, and broadcast.
    if v.dim() == 0 or dim not in (0, v.dim() - 1) or g.numel() >= v.shape[dim]:
        return None
    value, expected = f"{g.numel()} elements", f"dimension {dim} of the weight has {v.shape[dim]}"
    return unguarded(Violation("bad-layout", "was given too few gains", "g", g, None, value, expected))


def sparse_coordinates(argument: str, tensor: Tensor) -> Violation | None:
    """PyTorch does not check the indices that a sparse tensor is built from."""
    if tensor.layout is torch.sparse_coo:
        indices = tensor._indices()
        values = read(indices)
        sizes = torch.tensor(tensor.shape[: len(values)], dtype=torch.int64, device="cpu").reshape(-1, 1)
        wrong = (values < 0) | (values >= sizes)
        name = f"{argument}.indices"
    elif tensor.layout is torch.sparse_csr:
        indices = tensor.col_indices()
        wrong = outside(read(indices), 0, tensor.shape[indices.dim()])
        name = f"{argument}.col_indices"
    else:
        return None
    problem = "was given a sparse tensor with an index outside it"
    return unguarded(violation(INDEX, problem, name, indices, wrong, f"its shape is {list(tensor.shape)}"))
