"""Sums up a data set, a sampler or a collator, enough to see whether it is another than before."""

from __future__ import annotations

import functools
import gc
import itertools
import re
import sys
from pathlib import PurePath
from types import FunctionType, MethodType
from typing import Any, Hashable

from torch import Tensor

from cuwhy.provenance import containers
from cuwhy.provenance.names import position_of

MOST_VISITS, MOST_ITEMS, LONGEST_TEXT = 2048, 48, 4096
MOST_SUMMED, LEAST_VISITS_TO_SUM = 1 << 21, 32
# Attributes that change while the task stays the same.
OF_THE_MOMENT = re.compile("epoch|seed|cache|step|yielded|seen|calls|count(er)?$")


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
    if issubclass(kind, dict):
        return dict.__len__(value), list(itertools.islice(dict.values(value), most))
    if kind is FunctionType:
        code = value.__code__
        return (code.co_firstlineno, code.co_code), [value.__defaults__, value.__closure__]
    if kind is MethodType:
        return None, [value.__func__, value.__self__]
    if kind is functools.partial:
        return None, [value.func, value.args, value.keywords]
    if kind.__name__ == "cell":
        return None, gc.get_referents(value)
    attributes = list(itertools.islice(containers.attributes_of(value).items(), most))
    return kind.__name__, [item for name, item in attributes if not OF_THE_MOMENT.search(str(name))]


def without_order(value: Any) -> Hashable:
    """Of indices or paths, which each epoch may shuffle or group anew. None for anything else."""
    if is_of(value, "numpy", "ndarray") or (containers.is_plain(value) and value.device.type == "cpu"):
        is_listed = value.ndim == 1 and len(value) <= MOST_SUMMED and "int" in str(value.dtype)
        value = value.tolist() if is_listed else None
    if type(value) is not list or len(value) > MOST_SUMMED:
        return None
    if set(map(type, value)) <= {list, tuple}:
        value = list(itertools.islice(itertools.chain.from_iterable(value), MOST_SUMMED + 1))
    if len(value) > MOST_SUMMED or not set(map(type, value)) <= {int, str}:
        return None
    # A number is its own hash, and unequal sets of them often have one sum.
    return len(value), sum(map(hash, zip(value)))


def sketch_of(value: Any, seen: dict[int, Any], visits: int = MOST_VISITS) -> Hashable:
    """Its sizes and some of its contents. A sampler leads back to its data set, so `seen` is shared."""
    if type(value) in (str, bytes):
        return len(value), value[:LONGEST_TEXT]
    if type(value) in (bool, int, range):
        return hash(value)
    if type(value) is float or issubclass(type(value), PurePath):
        return str(value)
    if visits == 0 or value is None or id(value) in seen:
        return None
    seen[id(value)] = value
    summed = without_order(value) if visits >= LEAST_VISITS_TO_SUM else None
    if summed is not None:
        return summed
    size, items = size_and_items(value, min(visits, MOST_ITEMS))
    return size, tuple(sketch_of(item, seen, visits // (len(items) + 1)) for item in items)
