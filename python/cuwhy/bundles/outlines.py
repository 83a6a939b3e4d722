"""A batch's outline is all of it but its tensors' values. Batches of one outline are kept in one layout."""

from __future__ import annotations

import functools
import sys
from collections import UserDict
from typing import Any, Iterator, NamedTuple

import torch
from torch import Tensor

from cuwhy.bundles.generator_states import States
from cuwhy.native.facts import encode
from cuwhy.ops import memory
from cuwhy.provenance import containers

MOST_BYTES = 255 << 20
MOST_PARTS = 2048
DEEPEST = 6
LONGEST_TEXT = 200
LONGEST_INTEGER = 63  # In bits. JSON's readers make a float of a longer one.

# An outline is a kind, whether the structure alone gives that part back, and what the kind needs.
OMITTED = ("omitted", False, None)


def is_plain_array(value: Any) -> bool:
    """One that a tensor can stand for."""
    if type(value) is not getattr(sys.modules.get("numpy"), "ndarray", None):
        return False
    return value.nbytes <= MOST_BYTES and value.dtype.isnative and value.dtype.char in "?bBhilefd"


def has_only_numbers(outline: Any) -> bool:
    """An object's texts are not kept, since it may refer to anything, such as a config with a password."""
    kind, is_plain, content = outline
    if kind in ("list", "tuple", "dict"):
        return is_plain and all(has_only_numbers(item) for _, item in content)
    return kind == "float" or (kind == "scalar" and content[0] is not str)


def numbers_in(outline: Any, path: list[Any]) -> Iterator[dict[str, Any]]:
    kind, _, content = outline
    if has_only_numbers(outline):
        yield {"path": path, "structure": Describer().structure(outline, path)}
    elif kind in ("list", "tuple", "dict", "object"):
        for key, item in content:
            yield from numbers_in(item, [*path, {"attribute": key} if kind == "object" else key])


def outline_of(value: Any, tensors: list[Tensor], parts: Iterator[int], depth: int = 0) -> Any:
    """Adds to `tensors`. None of the program's code runs: it reads only plain containers and attributes."""
    kind = type(value)
    if next(parts) >= MOST_PARTS or depth > DEEPEST:
        return OMITTED
    if kind is int and value.bit_length() > LONGEST_INTEGER:
        return OMITTED
    if value is None or kind is bool or kind is int or (kind is str and len(value) <= LONGEST_TEXT):
        # With its type, since True equals 1.
        return "scalar", True, (kind, value)
    if kind is float:
        return "float", True, repr(value)
    if containers.is_plain(value) and value.device.type == "cpu" and not value.is_quantized:
        tensors.append(value)
        return "tensor", True, (value.dtype, value.shape, value.element_size(), memory.span(value))
    if is_plain_array(value):
        tensor = torch.from_numpy(value if value.flags.carray else value.copy())
        return "array", False, outline_of(tensor, tensors, parts, depth)
    if isinstance(value, (list, tuple)):
        name, is_plain = "list" if isinstance(value, list) else "tuple", kind in (list, tuple)
        pairs: Any = zip(range(MOST_PARTS), value)
    elif isinstance(value, (dict, UserDict)):
        items = dict.items(value.data if isinstance(value, UserDict) else value)
        pairs = [pair for _, pair in zip(range(MOST_PARTS), items) if type(pair[0]) in (str, int)]
        name, is_plain = "dict", kind is dict and len(pairs) == len(items)
    elif isinstance(value, (Tensor, torch.nn.Module, type)):
        return OMITTED
    else:
        name, is_plain, pairs = "object", False, list(getattr(value, "__dict__", {}).items())
    return name, is_plain, tuple([(key, outline_of(item, tensors, parts, depth + 1)) for key, item in pairs])


class Describer:
    """Gives an outline the form that schema/bundle.md has."""

    def __init__(self) -> None:
        self.tensors: list[dict[str, Any]] = []
        self.sizes: list[int] = []
        self.spans: list[int] = []
        self.is_plain = True

    def structure(self, outline: Any, path: list[Any]) -> Any:
        kind, is_plain, content = outline
        self.is_plain &= is_plain
        if kind == "scalar":
            return content[1]
        if kind == "array":
            return self.structure(content, path)
        if kind == "tensor":
            dtype, shape, element_size, span = content
            self.tensors.append({"path": path, "dtype": str(dtype)[len("torch.") :], "shape": shape})
            self.sizes.append(shape.numel() * element_size)
            self.spans.append(span)
            return {"tensor": len(self.tensors) - 1}
        if kind in ("float", "omitted"):
            return {kind: content}
        pairs = [
            [key, self.structure(item, [*path, {"attribute": key} if kind == "object" else key])]
            for key, item in content
        ]
        return {kind: pairs if kind == "dict" else [item for _, item in pairs]}


class Layout(NamedTuple):
    manifest: bytes  # Its members, but for those that tell of the samples.
    saved: list[tuple[int, int]]  # Each tensor's number and size, in the order of the data.
    spans: list[int]  # Of all tensors, where the program has them.


@functools.lru_cache(maxsize=64)
def layout_of(outline: Any, states: States, python_gauss: float | None) -> Layout:
    describer = Describer()
    structure = describer.structure(outline, [])
    saved, end = [], states.size
    # The smallest first: the recorder copies those at once, and labels are small.
    for number, size in sorted(enumerate(describer.sizes), key=lambda each: each[1]):
        if end + size > states.size + MOST_BYTES:
            break
        describer.tensors[number]["contents"] = {"offset": end, "size": size}
        saved.append((number, size))
        end += size
    generators = dict(states.manifest)
    if "python" in generators:
        generators["python"] = {**generators["python"], "gauss": python_gauss}
    manifest = {"tensors": describer.tensors, "generators": generators}
    if describer.is_plain:
        manifest["structure"] = structure
    else:
        manifest["numbers"] = list(numbers_in(outline, []))
    return Layout(encode(manifest)[1:-1], saved, describer.spans)
