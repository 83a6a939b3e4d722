"""Finds the tensors and strings inside a variable or a batch. None of the program's code runs."""

from __future__ import annotations

import itertools
from collections import UserDict
from types import FunctionType, ModuleType
from typing import Any, Iterator, NamedTuple

import torch
from torch import Tensor

from cuwhy.compat import tensors

MOST_ITEMS = 1024
MOST_VISITS = 16384


class Place(NamedTuple):
    number: int
    among: int


class Part(NamedTuple):
    name: str
    value: Any
    record: Place | None = None  # In the outermost list of dictionaries or objects.
    slot: Place | None = None  # In the innermost list.

    def row_among(self, rows: int) -> Place | None:
        """Which of a batch's samples it belongs to, if to one alone."""
        return next((place for place in (self.record, self.slot) if place and place.among == rows), None)


def is_plain(value: Any) -> bool:
    """Whether it is a tensor with memory of its own, in strides."""
    if type(value) is not Tensor and type(value) is not torch.nn.Parameter:
        return False
    if value.layout is not torch.strided or getattr(value, "is_nested", False):
        return False
    try:
        return value.data_ptr() != 0
    except RuntimeError:
        # A wrapper that functorch or the compiler has made.
        return False


def without_subclass(tensor: Tensor) -> Tensor | None:
    """Libraries such as MONAI and torchvision derive from Tensor to attach facts to it."""
    kind = type(tensor)
    if kind is not Tensor and kind is not torch.nn.Parameter:
        if getattr(kind, "__torch_dispatch__", None) is not getattr(Tensor, "__torch_dispatch__", None):
            return None
        try:
            tensor = tensors.as_plain_tensor(tensor)
        except RuntimeError:
            return None
    return tensor if is_plain(tensor) else None


def attributes_of(value: Any) -> dict[Any, Any]:
    if issubclass(type(value), (type, ModuleType, FunctionType, Tensor)):
        return {}
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    if issubclass(type(value), torch.nn.Module):
        own = tensors.module_members(attributes)
        return {key: item for key, item in own.items() if key[0] != "_"}
    return attributes if type(attributes) is dict else {}


def is_special(name: Any) -> bool:
    """Such as `__globals__`, which leads from a decorated function to everything else."""
    return type(name) is not str or (name.startswith("__") and name.endswith("__"))


def children_of(parent: Part) -> Iterator[Part]:
    name, value, record, slot = parent
    if issubclass(type(value), UserDict):
        value = attributes_of(value).get("data")
    if issubclass(type(value), dict):
        for key, item in list(itertools.islice(dict.items(value), MOST_ITEMS)):
            if type(key) in (str, int):
                yield Part(f"{name}[{key!r}]", item, record, slot)
    elif issubclass(type(value), (list, tuple)):
        kind: Any = list if issubclass(type(value), list) else tuple
        items = list(itertools.islice(kind.__iter__(value), MOST_ITEMS))
        # Token ids, say, which would use up the search.
        if all(type(item) in (int, float) for item in items):
            return
        for number, item in enumerate(items):
            place = Place(number, kind.__len__(value))
            is_record = issubclass(type(item), dict) or bool(attributes_of(item))
            yield Part(f"{name}[{number}]", item, record or (place if is_record else None), place)
    else:
        for key, item in list(itertools.islice(attributes_of(value).items(), MOST_ITEMS)):
            if not is_special(key):
                yield Part(f"{name}.{key}", item, record, slot)


def parts_of(name: str, value: Any, depth: int) -> Iterator[Part]:
    """Every value down to this depth, the shallowest first. Tensors come as plain ones."""
    level, visits = [Part(name, value)], MOST_VISITS
    for remaining in range(depth, -1, -1):
        for part in level:
            if issubclass(type(part.value), Tensor):
                part = part._replace(value=without_subclass(part.value))
            yield part
        below = (child for part in level for child in children_of(part))
        level = list(itertools.islice(below, visits if remaining else 0))
        visits -= len(level)


def tensors_under(name: str, value: Any, depth: int) -> Iterator[tuple[str, Tensor]]:
    return ((part.name, part.value) for part in parts_of(name, value, depth) if is_plain(part.value))
