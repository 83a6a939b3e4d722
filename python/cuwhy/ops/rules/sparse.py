"""Sparse tensors and segments. PyTorch does not check the indices and offsets that they are built from."""

from __future__ import annotations

import torch
from torch import Tensor

from cuwhy.native.facts import Fact, fact
from cuwhy.ops.rules.requirement import (
    INDEX,
    Bounds,
    Requirement,
    Requirements,
    is_integer,
    or_falling,
    outside,
    unguarded,
)
from cuwhy.ops.rules.table import required_by

# By the layout's name: the methods that give its offsets and its indices, and the axis that those index.
COMPRESSED = {
    "torch.sparse_csr": ("crow_indices", "col_indices", 1),
    "torch.sparse_bsr": ("crow_indices", "col_indices", 1),
    "torch.sparse_csc": ("ccol_indices", "row_indices", 0),
    "torch.sparse_bsc": ("ccol_indices", "row_indices", 0),
}


def rising_offsets(argument: str, offsets: Tensor, count: int) -> Requirement:
    def offenders(values: Tensor) -> Tensor:
        return or_falling((values < 0) | (values > count), values)

    return Requirement(
        INDEX,
        fact("sparse.bad-offsets"),
        argument,
        offsets,
        fact("sparse.valid-offsets", count=count),
        offenders,
    )


def structure(argument: str, tensor: Tensor) -> Requirements:
    problem, expected = fact("sparse.outside"), fact("sparse.shape", shape=tensor.shape)
    if tensor.layout is torch.sparse_coo:
        indices = torch.ops.aten._indices(tensor)

        def offenders(values: Tensor) -> Tensor | None:
            rows = [(row < 0) | (row >= size) for row, size in zip(values, tensor.shape)]
            return torch.stack(rows) if rows else None

        return unguarded([Requirement(INDEX, problem, f"{argument}.indices", indices, expected, offenders)])
    if str(tensor.layout) not in COMPRESSED:
        return []
    offsets_name, indices_name, axis = COMPRESSED[str(tensor.layout)]
    offsets, indices = getattr(tensor, offsets_name)(), getattr(tensor, indices_name)()
    size = tensor.shape[indices.dim() - 1 + axis]
    if str(tensor.layout).startswith("torch.sparse_b"):
        size //= tensor.values().shape[indices.dim() + axis]
    name = f"{argument}.{indices_name}"
    in_shape = Requirement(INDEX, problem, name, indices, expected, Bounds(0, size - 1))
    return unguarded([rising_offsets(f"{argument}.{offsets_name}", offsets, indices.shape[-1]), in_shape])


@required_by("_convert_indices_from_csr_to_coo")
def row_offsets(crow_indices: Tensor, col_indices: Tensor) -> Requirements:
    is_valid = is_integer(crow_indices) and crow_indices.dim() > 0 and col_indices.dim() > 0
    return (
        unguarded([rising_offsets("crow_indices", crow_indices, col_indices.shape[-1])]) if is_valid else []
    )


@required_by("_convert_indices_from_coo_to_csr")
def row_numbers(self: Tensor, size: int) -> Requirements:
    if not is_integer(self):
        return []
    expected = fact("sparse.rows", count=size)
    return unguarded(
        [Requirement(INDEX, fact("sparse.outside"), "indices", self, expected, Bounds(0, size - 1))]
    )


def segment_ends(argument: str, tensor: Tensor, size: int, expected: Fact, adds_up: bool) -> Requirement:
    def offenders(values: Tensor) -> Tensor | None:
        return outside(values.cumsum(-1) if adds_up else values, 0, size + 1)

    return Requirement(INDEX, fact("segment.outside"), argument, tensor, expected, offenders)


@required_by("segment_reduce", "_segment_reduce_backward")
def segments(
    data: Tensor,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = True,
) -> Requirements:
    if not -data.dim() <= axis < data.dim() or data.numel() == 0:
        return []
    size = data.shape[axis]
    if offsets is not None and is_integer(offsets):
        return unguarded(
            [segment_ends("offsets", offsets, size, fact("segment.valid-offsets", count=size), adds_up=False)]
        )
    # Otherwise PyTorch checks the lengths.
    if lengths is not None and is_integer(lengths) and unsafe:
        return unguarded(
            [segment_ends("lengths", lengths, size, fact("segment.valid-lengths", count=size), adds_up=True)]
        )
    return []
