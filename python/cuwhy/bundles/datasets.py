"""Tells data sets of one class apart, in the same way in a recording and when its batches are fed."""

from __future__ import annotations

import collections
import itertools
import traceback
import weakref
from typing import Any, Callable, Iterator, NamedTuple

from cuwhy.bundles.sketches import sketch_of
from cuwhy.compat import loader
from cuwhy.compat.tensors import without_torch_function


class Identity(NamedTuple):
    number: int  # Of the lines that first used it, among those for its class.
    variant: int  # Among the loaders of those lines, as when a loop goes through tasks.
    # It takes the place of one that looked the same and is gone, as when each epoch makes its own. Otherwise
    # its batch could only be fed after as many epochs.
    is_successor: bool

    def stands_for(self, other: Identity) -> bool:
        return (self.number, self.variant) == (other.number, other.variant)


class Known(NamedTuple):
    dataset: Callable[[], Any]
    identity: Identity


class DatasetClass:
    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}  # By the hash of the lines.
        self.variants: dict[int, Iterator[int]] = collections.defaultdict(itertools.count)
        self.by_sketch: dict[int, list[Known]] = collections.defaultdict(list)


_classes: dict[str, DatasetClass] = collections.defaultdict(DatasetClass)


def identity_of(dataset: Any, *helpers: Any) -> Identity:
    """`helpers` are its sampler and its collator."""
    kind = _classes[type(dataset).__qualname__]
    seen: dict[int, Any] = {}
    with without_torch_function():
        alike = kind.by_sketch[hash(tuple(sketch_of(each, seen) for each in (dataset, *helpers)))]
    # The life of a plain list cannot be watched, so only its contents tell.
    is_watched = type(dataset).__weakrefoffset__
    for each in alike:
        if each.dataset() is dataset or not is_watched:
            return each.identity
    lines = hash(tuple((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None)))
    number = kind.numbers.setdefault(lines, len(kind.numbers))
    gone = next((each for each in alike if each.dataset() is None and each.identity.number == number), None)
    if gone is None:
        identity = Identity(number, next(kind.variants[number]), is_successor=False)
    else:
        identity = gone.identity._replace(is_successor=True)
    alike[:] = [each for each in alike if each is not gone]
    alike.append(Known(weakref.ref(dataset) if is_watched else lambda: None, identity))
    return identity


def identity_at(iterator: Any) -> Identity:
    return identity_of(loader.dataset_of(iterator), loader.sampler_of(iterator), loader.collator_of(iterator))
