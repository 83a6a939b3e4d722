"""Finds a bad element in a batch's tensor that has since been shifted, cut, flattened or transposed."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from torch import Tensor

# Up to this many on each side are compared, within the batch tensor's own row.
NEIGHBOURS = 8
LEAST_AGREEMENT = 0.75
LEAST_COMPARED = 3
MOST_OCCURRENCES = 4096


class Use(NamedTuple):
    """The operator's argument, and how often it has the bad value, at most."""

    shape: Sequence[int]
    position: Sequence[int]
    repeats: int

    def row_among(self, tensor: Tensor) -> int:
        """-1 unless it still has a row for each of the tensor's."""
        has_rows = len(self.shape) > 1 and tensor.shape[:1] == (self.shape[0],)
        return self.position[0] if has_rows else -1

    def own_row(self, values: Tensor, at: int) -> tuple[Tensor, int]:
        """If the rows were cut short, what follows one is not what followed it in the batch."""
        if len(self.shape) < 2 or self.shape[-1] <= NEIGHBOURS:
            return values, at
        start = max(at - self.position[-1], 0)
        return values[start : at - self.position[-1] + self.shape[-1]], at - start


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


def by_neighbours(values: Tensor, at: int, tensor: Tensor, places: Tensor, use: Use | None) -> int | None:
    loaded, size = tensor.view(-1), tensor[0].numel() if tensor.dim() else 1
    row = use.row_among(tensor) if use else -1
    # After a crop or a resize, some of the places are harmless. In a plain background they all look alike.
    is_in_doubt = (
        use is not None and len(places) > use.repeats and int(places[0]) // size != int(places[-1]) // size
    )
    own = places[(places >= row * size) & (places < (row + 1) * size)]
    if is_in_doubt and len(own):
        places, is_in_doubt = own, False
    width = tensor.shape[-1] if tensor.dim() > 1 and tensor.shape[-1] > LEAST_COMPARED else len(loaded)
    near = use.own_row(values, at) if use else (values, at)
    scores = {each: agreement(*near, loaded, each, width) for each in places[:MOST_OCCURRENCES].tolist()}
    best = max(scores, key=lambda each: (scores[each], each // size == row, each == at))
    if is_in_doubt and {each // size for each in scores if scores[each] == 1} != {best // size}:
        return None
    return best if scores[best] >= LEAST_AGREEMENT else None


def in_column(values: Tensor, at: int, tensor: Tensor) -> int | None:
    """As `x[:, field]` or `x[..., field]` takes it."""
    width = tensor.shape[-1] if tensor.dim() > 1 else 0
    if len(values) <= LEAST_COMPARED or len(values) * width != tensor.numel():
        return None
    columns = equal(tensor.view(-1, width), values[:, None]).all(0).nonzero().flatten()
    return at * width + int(columns[0]) if len(columns) else None


def in_share(values: Tensor, at: int, tensor: Tensor) -> int | None:
    """As nn.DataParallel or `split` takes some whole rows."""
    row = tensor[0].numel() if tensor.dim() else 1
    if not LEAST_COMPARED < len(values) < tensor.numel() or len(values) % row:
        return None
    starts = equal(tensor.view(-1, row)[:, at % row], values[at]).nonzero().flatten() * row + at % row - at
    shares = {
        start: tensor.view(-1)[start : start + len(values)]
        for start in starts[:MOST_OCCURRENCES].tolist()
        if start >= 0
    }
    same = [
        start for start, share in shares.items() if len(share) == len(values) and equal(share, values).all()
    ]
    return same[0] + at if len(same) == 1 else None


def in_joined(values: Tensor, at: int, loaded: Tensor) -> int | None:
    """As `cat` joins it to others of its size, from other ranks or other views."""
    if not LEAST_COMPARED < len(loaded) < len(values) or len(values) % len(loaded):
        return None
    part, there = divmod(at, len(loaded))
    return there if bool(equal(values.view(-1, len(loaded))[part], loaded).all()) else None


def place_of(
    values: Tensor, at: int, tensor: Tensor, is_a_batchs: bool = False, use: Use | None = None
) -> int | None:
    """Where `tensor` has element `at` of the flat `values`. So few that they might be equal by chance count
    only if they are known to be a batch's.
    """
    if tensor.is_complex() or not tensor.numel():
        return None
    values, loaded = values.double(), tensor.reshape(-1).double()
    places = equal(loaded, values[at]).nonzero().flatten()
    if not len(places):
        return None
    is_as_long = len(values) == len(loaded) and (is_a_batchs or len(values) > LEAST_COMPARED)
    if is_as_long and bool(equal(values, loaded).all()):
        return at
    there = in_column(values, at, loaded.view(tensor.shape))
    if there is None:
        there = in_share(values, at, loaded.view(tensor.shape))
    if there is None:
        there = in_joined(values, at, loaded)
    if there is None:
        there = by_neighbours(values, at, loaded.view(tensor.shape), places, use)
    if there is not None:
        return there
    is_reordered = is_as_long and len(places) == 1 and bool(equal(values.sort()[0], loaded.sort()[0]).all())
    return int(places[0]) if is_reordered else None
