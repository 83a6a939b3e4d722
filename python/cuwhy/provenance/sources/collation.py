"""Which sample of a batch an element belongs to, and whether the collator has made it.

A collator may pad, sort, join or renumber its samples. Collating each of them alone shows how.
"""

from __future__ import annotations

import contextlib
import random
import re
import sys
import time
from typing import Any, Iterator, NamedTuple

import torch
from torch import Tensor

from cuwhy.compat import loader
from cuwhy.native.facts import Fact, fact
from cuwhy.provenance import containers, names
from cuwhy.provenance.containers import Part
from cuwhy.provenance.sources import loading

MOST_SAMPLES = 4096
MOST_SAMPLED, SECONDS_OF_SAMPLING = 256, 2


class Owner(NamedTuple):
    row: int
    values: Tensor  # The sample's share of the tensor.
    position: tuple[int, ...]
    note: Fact | None = None
    is_in_sample: bool = True


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """For running a data set's code: the program may go on, and must draw the same random numbers."""
    numpy = sys.modules.get("numpy.random")
    states = random.getstate(), numpy and numpy.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        torch.set_rng_state(states[2])
        if numpy:
            numpy.set_state(states[1])


def collated_alone(batch: loading.Batch, row: int) -> Any:
    with undisturbed():
        return loader.fetch_with(batch.dataset(), batch.collate, [batch.samples[row]])


def counterpart(alone: Any, part: Part) -> Part | None:
    tensors = [
        each
        for each in containers.parts_of("batch", alone, loading.BATCH_DEPTH)
        if containers.is_plain(each.value)
    ]
    as_first = {
        re.sub(rf"\[{place.number}\]", "[0]", part.name, count=1)
        for place in (part.record, part.slot)
        if place
    }
    listed = [each for each in tensors if each.name in as_first and each.row_among(1)]
    return next(iter(listed or [each for each in tensors if each.name == part.name]), None)


def by_layout(batch: loading.Batch, part: Part, position: tuple[int, ...]) -> Owner | None:
    count, tensor = len(batch.samples), part.value
    # The last batch of a stream may be short.
    is_stacked = bool(position) and (len(tensor) == count or (not batch.is_numbered and len(tensor) < count))
    place = part.row_among(count)
    if place is not None and (part.record or (not is_stacked and part.name.count("[") > 1)):
        return Owner(place.number, tensor, position)
    return Owner(position[0], tensor[position[0]], position[1:]) if is_stacked else None


def corners(share: Tensor, own: Tensor) -> list[tuple[int, ...]]:
    """Where the sample may start in its padded share."""
    gaps = tuple(whole - size for whole, size in zip(share.shape, own.shape))
    return (
        [(0,) * len(gaps), gaps]
        if share.dim() == own.dim() and min(gaps, default=0) >= 0 and own.numel()
        else []
    )


def agreement(share: Tensor, own: Tensor) -> tuple[float, tuple[int, ...]]:
    """The part of the elements that are equal, or moved by one amount as the nodes of joined graphs are."""
    scores = []
    for corner in corners(share, own):
        shifts = (
            share[tuple(slice(at, at + size) for at, size in zip(corner, own.shape))].double() - own.double()
        )
        moved = (shifts == shifts.flatten()[0]).all() and own.numel() > 3
        scores.append((1.0 if moved else float((shifts == 0).double().mean()), corner))
    return max(scores, key=lambda score: score[0], default=(0.0, ()))


def holds(item: Any, value: float) -> bool | None:
    """None unless it has a sequence of numbers, as text has not."""
    found = None
    for part in containers.parts_of("", item, depth=4):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            numbers = torch.as_tensor(part.value, device="cpu")
            if bool((numbers == value).any()):
                return True
            found = False if numbers.numel() > 1 else found
    return found


def counterparts(batch: loading.Batch, part: Part) -> Iterator[tuple[int, Part]]:
    """With their rows. A sample that the collator drops has none, or leaves it nothing to stack."""
    for row in range(len(batch.samples)):
        try:
            found = counterpart(collated_alone(batch, row), part)
        except Exception:
            continue
        if found is not None:
            yield row, found


def by_repeating(batch: loading.Batch, part: Part, position: tuple[int, ...]) -> Owner | None:
    """A collator that mixes its samples may refuse a single one. It gets a full batch of each."""
    owner, value, holders = by_layout(batch, part, position), part.value[position].item(), []
    for row, sample in enumerate(batch.samples[:MOST_SAMPLED]):
        with undisturbed():
            own = counterpart(batch.collate([batch.dataset()[sample]] * len(batch.samples)), part)
        holders += [row] if own is not None and bool((own.value == value).any()) else []
    return owner._replace(row=holders[0]) if owner and holders and owner.row not in holders else owner


def has_one_label_each(tensor: Tensor, own: list[Tensor], samples: int) -> bool:
    """It may be repeated, for each view of the sample."""
    return tensor.dim() == 1 and all(
        samples * each.numel() == len(tensor) and len(each.unique()) == 1 for each in own
    )


def by_collating(batch: loading.Batch, part: Part, position: tuple[int, ...]) -> Owner | None:
    tensor, value, rows = part.value, part.value[position].item(), range(len(batch.samples))
    remaining = counterparts(batch, part)
    first_row, first = next(remaining, (0, None))
    place = part.row_among(len(rows))
    if first is None:
        return by_repeating(batch, part, position)
    if place and first.row_among(1):
        return Owner(place.number, tensor, position)
    kept = {row: each.value for row, each in [(first_row, first), *remaining]}
    holders, own = [row for row in kept if bool((kept[row] == value).any())], list(kept.values())
    axes = [
        axis
        for axis in range(tensor.dim())
        if len(own) == len(rows) and sum(each.shape[axis] for each in own) == tensor.shape[axis]
    ]
    if holders and len(rows) > 1 and has_one_label_each(tensor, own, len(rows)):
        row = position[0] * len(rows) // len(tensor)
        return Owner(row if row in holders else holders[0], tensor[position], ())
    if not axes:
        return Owner(holders[0], tensor, position) if len(holders) == 1 else None
    axis, row, start = axes[0], 0, 0
    while start + own[row].shape[axis] <= position[axis]:
        row, start = row + 1, start + own[row].shape[axis]
    share = tensor.narrow(axis, start, own[row].shape[axis])
    within = (*position[:axis], position[axis] - start, *position[axis + 1 :])
    scores = [agreement(share, each) for each in own]
    best = [each for each in rows if scores[each][0] == max(scores)[0]]
    if row not in best or (scores[row][0] < 0.5 and row not in holders):
        # It has changed their order, or they are different each time.
        likely = best if max(scores)[0] > 0.9 else holders
        if len(likely) != 1:
            return None
        row = likely[0]
    inner = tuple(at - corner for at, corner in zip(within, scores[row][1]))
    if row in holders:
        is_added = adds_it(batch, row, part, value)
        return Owner(row, share, within, fact("collator.added") if is_added else None, not is_added)
    if scores[row][0] > 0.9 and not all(0 <= at < size for at, size in zip(inner, own[row].shape)):
        return Owner(row, share, within, fact("collator.padded"), False)
    if scores[row][0] == 1:
        before, after = (names.value_text(each) for each in (own[row][inner].item(), value))
        return Owner(row, own[row], inner, fact("collator.changed", before=before, after=after))
    return Owner(row, share, within)


def adds_it(batch: loading.Batch, row: int, part: Part, value: float) -> bool:
    with undisturbed():
        item = batch.dataset()[batch.samples[row]]
        again = counterpart(batch.collate([item]), part) if holds(item, value) is False else None
    return again is not None and bool((again.value == value).any())


def has_own_collator(batch: loading.Batch) -> bool:
    """One that can be run again, and may do more than stack."""
    can_run = batch.collate is not None and batch.is_numbered and len(batch.samples) <= MOST_SAMPLES
    return can_run and not loader.only_stacks(batch.collate)


def owner_of(batch: loading.Batch, part: Part, position: tuple[int, ...]) -> Owner | None:
    if has_own_collator(batch):
        # The data set's own code runs here.
        with contextlib.suppress(Exception):
            return by_collating(batch, part, position)
    return by_layout(batch, part, position)


def more_values(batch: loading.Batch, name: str, most: int = MOST_SAMPLED) -> dict[int, Tensor]:
    """That tensor of some samples by their numbers, as far as they load in a moment."""
    dataset, deadline, found = batch.dataset(), time.monotonic() + SECONDS_OF_SAMPLING, {}
    with undisturbed():
        for sample in random.Random(0).sample(range(len(dataset)), min(len(dataset), most)):
            part = counterpart(loader.fetch_with(dataset, batch.collate, [sample]), Part(name, None))
            if part is None or time.monotonic() > deadline:
                break
            found[sample] = part.value
    return found


def loads_alike(batch: loading.Batch, name: str) -> bool:
    with undisturbed():
        again = loading.tensors_of(loader.fetch_with(batch.dataset(), batch.collate, batch.samples))
    fed, own = (
        next(part.value for part in parts if part.name == name)
        for parts in (loading.with_tensors(batch).tensors, again)
    )
    return bool(fed.equal(own))


def is_number_valid(batch: loading.Batch, row: int, name: str, sample: Tensor) -> bool:
    """Whether the data set has this sample under its number. A split without a seed differs in each run."""
    if not batch.is_fed or not batch.is_numbered:
        return batch.is_numbered
    # The data set's own code runs here.
    with contextlib.suppress(Exception):
        parts = loading.tensors_of(collated_alone(batch, row))
        for part in [each for each in parts if each.name == name] or parts:
            own = part.value[0] if part.value.dim() > sample.dim() else part.value
            if agreement(sample.double().nan_to_num(0.5), own.double().nan_to_num(0.5))[0] == 1:
                return True
    # A collator may interleave its samples, or drop some.
    with contextlib.suppress(Exception):
        return not loader.only_stacks(batch.collate) and loads_alike(batch, name)
    return False
