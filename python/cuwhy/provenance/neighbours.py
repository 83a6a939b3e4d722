"""Finds a bad element in a batch's tensor that has since been shifted, cut, flattened or transposed."""

from __future__ import annotations

from torch import Tensor

# Up to this many on each side are compared, within the batch tensor's own row.
NEIGHBOURS = 8
LEAST_AGREEMENT = 0.75
LEAST_COMPARED = 3
MOST_OCCURRENCES = 4096


def equal(one: Tensor, other: Tensor) -> Tensor:
    return (one == other) | (one.isnan() & other.isnan())


def agreement(values: Tensor, at: int, loaded: Tensor, there: int, width: int) -> float:
    # A row may have lost an element at either end, where the next row's would follow.
    column = there % width
    before = min(NEIGHBOURS, at, max(column - 1, 0))
    after = min(NEIGHBOURS + 1, len(values) - at, max(width - column - 1, 1))
    if before + after < LEAST_COMPARED:
        return 0
    return float(
        equal(values[at - before : at + after], loaded[there - before : there + after]).double().mean()
    )


def place_of(values: Tensor, at: int, tensor: Tensor, is_a_batchs: bool = False) -> int | None:
    """Where `tensor` has element `at` of the flat `values`. So few that they might be equal by chance count
    only if they are known to be a batch's.
    """
    if tensor.is_complex() or not tensor.numel():
        return None
    values, loaded = values.double(), tensor.reshape(-1).double()
    places = equal(loaded, values[at]).nonzero().flatten()[:MOST_OCCURRENCES].tolist()
    if not places:
        return None
    is_as_long = len(values) == len(loaded) and (is_a_batchs or len(values) > LEAST_COMPARED)
    if is_as_long and bool(equal(values, loaded).all()):
        return at
    width = tensor.shape[-1] if tensor.dim() > 1 and tensor.shape[-1] > LEAST_COMPARED else len(loaded)
    score, _, there = max((agreement(values, at, loaded, each, width), each == at, -each) for each in places)
    if score >= LEAST_AGREEMENT:
        return -there
    is_reordered = is_as_long and len(places) == 1 and bool(equal(values.sort()[0], loaded.sort()[0]).all())
    return places[0] if is_reordered else None
