"""What a data set holds for one sample before it transforms it. None of the program's code runs."""

from __future__ import annotations

import ast
import bisect
import functools
import inspect
import numbers
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.utils.data import ConcatDataset, Dataset, Subset, TensorDataset

from cuwhy.provenance import containers
from cuwhy.provenance.sources.matching import Entry

DEEPEST = 6
MOST_ELEMENTS, MOST_CELLS = 1 << 17, 32
WHOLE = "value"
GLOBAL = "global "


def is_a(value: Any, module: str, *kinds: str) -> bool:
    return isinstance(value, tuple(getattr(sys.modules.get(module), kind, ()) for kind in kinds))


def fields_of(item: Any, depth: int = 2) -> dict[str, Any]:
    """A short list of numbers may be one cell or several, so it is given both ways."""
    if getattr(item, "ndim", 0) > 0:
        if item.ndim > 1 or len(item) > MOST_ELEMENTS:
            return {}
        item = item.tolist()
    fields = {}
    if isinstance(item, (list, tuple)):
        parts = dict(enumerate(item)) if len(item) <= MOST_CELLS else {}
        fields = {WHOLE: item} if all(isinstance(each, (numbers.Number, str)) for each in item) else {}
    else:
        parts = dict(item) if isinstance(item, Mapping) else containers.attributes_of(item)
        fields = {} if parts else {WHOLE: item}
    for name, part in parts.items() if depth else ():
        fields.update(prefixed(str(name), fields_of(part, depth - 1)))
    return fields


def prefixed(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {name if key == WHOLE else f"{name}.{key}": value for key, value in fields.items()}


def is_own_index(node: Any, parameter: str) -> bool:
    """`index`, `int(index)` or `index.item()`."""
    if isinstance(node, ast.Call):
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr in ("item", "tolist")
        is_int = getattr(node.func, "id", "") == "int" and len(node.args) == 1
        return (is_method or is_int) and is_own_index(
            node.args[0] if is_int else getattr(node.func, "value", None), parameter
        )
    return isinstance(node, ast.Name) and node.id == parameter


def attribute_under(node: Any, owner: str) -> tuple[str, bool] | None:
    """Of `self.frame["label"].iloc`, "frame"; and whether pandas would index it by position.

    A variable has `GLOBAL` before its name.
    """
    by_position = False
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == owner:
            return node.attr, by_position
        by_position |= getattr(node, "attr", "") in ("iloc", "iat", "values")
        node = node.value
    return (GLOBAL + node.id, by_position) if isinstance(node, ast.Name) and node.id != owner else None


def first_index(node: ast.Subscript) -> Any:
    index: Any = node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # type: ignore[attr-defined]
    return index.elts[0] if isinstance(index, ast.Tuple) and index.elts else index


@functools.lru_cache(maxsize=None)
def indexed_attributes(kind: Any) -> list[tuple[str, bool, str | None]]:
    """Those that `__getitem__` indexes by its argument, or by another attribute's item at that."""
    try:
        function: Any = ast.parse(textwrap.dedent(inspect.getsource(kind.__getitem__))).body[0]
        owner, parameter = function.args.args[0].arg, function.args.args[1].arg
    except (OSError, TypeError, SyntaxError, AttributeError, IndexError):
        return []
    nodes = list(ast.walk(function))
    stores = sum(
        isinstance(each, ast.Name) and each.id == parameter and isinstance(each.ctx, ast.Store)
        for each in nodes
    )
    if stores > sum(isinstance(each, ast.Assign) and is_own_index(each.value, parameter) for each in nodes):
        return []
    found = []
    for node in nodes:
        attribute = attribute_under(node.value, owner) if isinstance(node, ast.Subscript) else None
        if isinstance(node, ast.Subscript) and attribute:
            index = first_index(node)
            order = (
                attribute_under(index.value, owner)
                if isinstance(index, ast.Subscript) and is_own_index(first_index(index), parameter)
                else None
            )
            if order or is_own_index(index, parameter):
                found.append((*attribute, order[0] if order else None))
    return list(dict.fromkeys(found))


def globals_used_by(function: Any) -> dict[str, Any]:
    """A script often keeps its rows in one."""
    if not inspect.isfunction(function):
        return {}
    code, known = function.__code__, function.__globals__
    return {
        GLOBAL + name: known[name] for name in code.co_names if name in known and name not in code.co_varnames
    }


def members_of(dataset: Any, index: int) -> list[tuple[str, Any, int, bool]]:
    kind: Any = type(dataset)
    attributes = {**globals_used_by(getattr(kind, "__getitem__", None)), **containers.attributes_of(dataset)}
    return [
        (name, attributes[name], int(attributes[order][index]) if order else index, by_position)
        for name, by_position, order in indexed_attributes(kind)
        if name in attributes
        and (order is None or order in attributes)
        and (order is None or isinstance(attributes[order][index], (numbers.Integral, Tensor)))
    ]


def innermost(dataset: Any, index: int) -> tuple[Any, int]:
    """Through the data sets that only pick from others."""
    for _ in range(DEEPEST):
        if isinstance(dataset, Subset):
            dataset, index = dataset.dataset, int(dataset.indices[index])
        elif isinstance(dataset, ConcatDataset):
            part = bisect.bisect_right(dataset.cumulative_sizes, index)
            dataset, index = dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part]
        else:
            inner = [each for each in members_of(dataset, index) if isinstance(each[1], Dataset)]
            if len(inner) != 1:
                break
            _, dataset, index, _ = inner[0]
    return dataset, index


def entry_of(
    dataset: Any, index: int, by_position: bool = True, depth: int = DEEPEST
) -> tuple[Entry, int | None]:
    """And the length of the sequence that its place counts in."""
    if is_a(dataset, "datasets", "Dataset"):
        return sys.modules["cuwhy.integrations.datasets"].entry_of(dataset, index)
    if is_a(dataset, "pandas", "DataFrame", "Series"):
        index = index if by_position else dataset.index.get_loc(index)
        label = dataset.index[index]
        columns = dataset.items() if dataset.ndim == 2 else [(dataset.name, dataset)]
        fields = {str(name): column.iloc[index] for name, column in columns}
        return Entry(fields, int(label) if isinstance(label, numbers.Integral) else None), None
    if isinstance(dataset, TensorDataset):
        return Entry(fields_of([each[index] for each in dataset.tensors]), index), len(dataset)
    if isinstance(dataset, (list, tuple, Tensor)) or is_a(dataset, "numpy", "ndarray"):
        return Entry(fields_of(dataset[index]), index), len(dataset)
    fields, places = {}, {}
    for name, member, own_index, is_by_position in members_of(dataset, index) if depth else ():
        entry, length = entry_of(member, own_index, is_by_position, depth - 1)
        fields.update(prefixed(name, entry.fields))
        places.update({entry.place: length} if entry.fields else {})
    # Of an order and the rows that it picks, the rows count.
    place, length = next(
        ((at, size) for at, size in places.items() if at != index or len(places) == 1), (None, None)
    )
    return Entry(fields, place), length
