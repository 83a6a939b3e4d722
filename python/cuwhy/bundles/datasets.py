"""Tells data sets of one class apart, in the same way in a recording and when its batches are fed."""

from __future__ import annotations

import itertools
import sys
import traceback
import weakref
from pathlib import PurePath
from typing import Any, Callable, Hashable, NamedTuple

from torch import Tensor

from cuwhy.compat import loader
from cuwhy.compat.tensors import without_torch_function
from cuwhy.provenance import containers
from cuwhy.provenance.names import position_of

# Of a sketch.
MOST_VISITS, MOST_ITEMS, LONGEST_TEXT = 2048, 48, 4096


class Identity(NamedTuple):
    number: int  # Among those of its class, by their first use.
    # It has the number of one that is gone, looked the same and was first used from the same lines, as when
    # each epoch makes its own. Otherwise its batch could only be fed after as many epochs.
    is_successor: bool


class Known(NamedTuple):
    dataset: Callable[[], Any]
    likeness: int
    identity: Identity


_by_class: dict[str, list[Known]] = {}


def spread(size: int, most: int) -> slice:
    return slice(None, None, size // most + 1)


def is_of(value: Any, module: str, *classes: str) -> bool:
    return any(type(value) is getattr(sys.modules.get(module), name, None) for name in classes)


def size_and_items(value: Any, most: int) -> tuple[Hashable, list[Any]]:
    """None of the program's code runs."""
    kind = type(value)
    if issubclass(kind, Tensor):
        # Reading a GPU's would make the host wait.
        if not containers.is_plain(value) or value.device.type != "cpu":
            return tuple(value.shape), []
        places = range(value.numel())[spread(value.numel(), most)]
        return tuple(value.shape), [value[position_of(at, value.shape)].item() for at in places]
    if is_of(value, "numpy", "ndarray"):
        return value.shape, value.flat[spread(value.size, most)].tolist()
    if is_of(value, "pandas", "DataFrame", "Series"):
        return value.shape, value.iloc[spread(len(value), most)].to_numpy().tolist()
    if kind in (list, tuple):
        return len(value), list(value[spread(len(value), most)])
    table = value if issubclass(kind, dict) else containers.attributes_of(value)
    return dict.__len__(table), list(itertools.islice(dict.values(table), most))


def sketch_of(value: Any, visits: int = MOST_VISITS) -> Hashable:
    """Its sizes and some of its contents."""
    if type(value) in (str, bytes):
        return len(value), value[:LONGEST_TEXT]
    if type(value) in (bool, int, range):
        return hash(value)
    if type(value) is float or issubclass(type(value), PurePath):
        return str(value)
    if visits == 0:
        return None
    size, items = size_and_items(value, min(visits, MOST_ITEMS))
    return size, tuple(sketch_of(item, visits // (len(items) + 1)) for item in items)


def identity_of(dataset: Any) -> Identity:
    known = _by_class.setdefault(type(dataset).__qualname__, [])
    for each in known:
        if each.dataset() is dataset:
            return each.identity
    # The life of a plain list cannot be watched, so only its contents tell.
    is_watched = type(dataset).__weakrefoffset__
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None) if is_watched]
    with without_torch_function():
        likeness = hash((*lines, sketch_of(dataset)))
    vacant = (each.identity.number for each in known if each.dataset() is None and each.likeness == likeness)
    number = next(vacant, len(known))
    identity = Identity(number, bool(is_watched) and number < len(known))
    known[number : number + 1] = [
        Known(weakref.ref(dataset) if is_watched else lambda: None, likeness, identity)
    ]
    return identity


def identity_at(iterator: Any) -> Identity:
    if "_cuwhy_identity" not in vars(iterator):
        vars(iterator)["_cuwhy_identity"] = identity_of(loader.dataset_of(iterator))
    return vars(iterator)["_cuwhy_identity"]
