"""Which batches are new in some way.

A rule holds for an interval of values or sizes, but for a few special values. So if the batches with the
three highest and lowest of each pass, the others do too.
"""

from __future__ import annotations

import array
import math
from collections.abc import Mapping
from typing import Any, Callable, Tuple

import torch
from torch import Tensor

from cuwhy.native import scanning
from cuwhy.provenance import containers

# As `cuwhy_take_in_values` numbers them.
TYPES = {
    torch.int64: 0,
    torch.int32: 1,
    torch.int16: 2,
    torch.int8: 3,
    torch.uint8: 4,
    torch.bool: 4,
    torch.float64: 5,
    torch.float32: 6,
}
RANKS = 3
DEEPEST = 5
MOST_PATHS = 512
# A table's columns may each index something of their own.
MOST_COLUMNS, MOST_FLOAT_COLUMNS = 48, 8

# A feature's name, and the record that a batch has set. It is of interest until another breaks it.
Record = Tuple[Any, ...]


class Column:
    """The tensors that the batches have in one place."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._state = array.array("d", [-math.inf] * 2 * RANKS + [0.0] * 3)
        self._address = self._state.buffer_info()[0]
        self._shapes: set[Any] = set()
        self._sizes: dict[Any, int] = {}
        self._by_column: list[float] = []
        self._fewest_rows = math.inf
        self._has_empty_box = False
        self.shape: tuple[int, ...] = ()
        self.varying: set[int] = set()  # Of its dimensions.
        self.highest = -math.inf  # In the latest batch, if it is of integers.

    def holds(self, record: Record) -> bool:
        _, kind, which, value = record
        if kind == "value":
            return value in self._state[which * RANKS : (which + 1) * RANKS]
        if kind == "rows":
            return self._fewest_rows == value
        if kind == "column":
            return which < len(self._by_column) and self._by_column[which] == value
        return kind != "size" or self._sizes[which] == value

    def take_in(self, tensor: Tensor, records: list[Record]) -> None:
        shape, dtype = tensor.shape, tensor.dtype
        if (shape, dtype) not in self._shapes:
            self._take_in_shape(shape, dtype, records)
        self.shape = shape
        if tensor.is_cuda or dtype.is_complex or tensor.is_quantized or 0 in shape:
            return
        values = tensor.contiguous() if dtype in TYPES else tensor.float().contiguous()
        bits = scanning.take_in_values(values.data_ptr(), shape.numel(), TYPES[values.dtype], self._address)
        self.highest = -math.inf if dtype.is_floating_point else self._state[-1]
        for place in range(2 * RANKS + 1) if bits else ():
            # Measurements have no special values, so their ends are enough.
            if bits >> place & 1 and (place % RANKS == 0 or self._state[place] % 1 == 0):
                kind = "value" if place < 2 * RANKS else "not finite"
                records.append((self.path, kind, place // RANKS, self._state[place]))
        if len(shape) == 1 or shape[-1:] == (4,):
            self._take_in_pairs(values, records)
        if (
            len(shape) == 2
            and 1 not in self.varying
            and 1 < shape[1] <= (MOST_FLOAT_COLUMNS if dtype.is_floating_point else MOST_COLUMNS)
        ):
            self._take_in_columns(values, records)

    def _take_in_pairs(self, values: Tensor, records: list[Record]) -> None:
        """What no single value shows: a box with no area, and a batch with hardly a label that counts."""
        if values.dim() > 1 and values.shape[-1] == 4 and not self._has_empty_box:
            self._has_empty_box = bool((values[..., 2:] <= values[..., :2]).any())
            records += [(self.path, "box", 0, 0)] * self._has_empty_box
        if values.dim() == 1 and not values.is_floating_point() and self._state[RANKS] > 0:
            rows = int((values >= 0).sum())
            if rows < self._fewest_rows:
                self._fewest_rows = rows
                records.append((self.path, "rows", 0, rows))

    def _take_in_shape(self, shape: torch.Size, dtype: torch.dtype, records: list[Record]) -> None:
        if len(self._shapes) > 1 << 16:
            self._shapes.clear()
        self._shapes.add((shape, dtype))
        self.varying.update(dim for dim, (old, new) in enumerate(zip(self.shape, shape)) if old != new)
        kind = (dtype, len(shape))
        for name, size in (*enumerate(shape), ("elements", shape.numel())):
            for sign in (1, -1):
                if sign * size > self._sizes.get((kind, name, sign), -math.inf):
                    self._sizes[kind, name, sign] = sign * size
                    records.append((self.path, "size", (kind, name, sign), sign * size))

    def _take_in_columns(self, values: Tensor, records: list[Record]) -> None:
        highest = values.amax(0).tolist()
        if len(self._by_column) != len(highest):
            self._by_column = [-math.inf] * len(highest)
        for column, value in enumerate(highest):
            if value > self._by_column[column]:
                self._by_column[column] = value
                records.append((self.path, "column", column, value))


def visit_tensors(value: Any, path: str, depth: int, visit: Callable[[str, Tensor], None]) -> None:
    """The items of a list of samples share a path. It does less than `containers`, to be quick."""
    kind = type(value)
    if isinstance(value, Tensor):
        plain = (
            value
            if kind is Tensor and value.layout is torch.strided and not value.is_nested
            else containers.without_subclass(value)
        )
        if plain is not None:
            visit(path, plain)
    elif kind is int or kind is float:
        visit(path, torch.tensor(float(value), dtype=torch.float64, device="cpu"))
    elif kind.__name__ == "ndarray":
        if value.dtype.kind in "biuf":
            visit(path, torch.from_numpy(value.astype("float64")))
    elif depth == 0 or kind is str:
        return
    elif isinstance(value, (list, tuple)):
        if value and type(value[0]) in (int, float) and all(type(item) in (int, float) for item in value):
            visit(path, torch.tensor(value, dtype=torch.float64, device="cpu"))
            return
        for number, item in enumerate(value):
            is_field = (
                not path
                and len(value) <= 16
                and not isinstance(item, dict)
                or kind is tuple
                and isinstance(item, Tensor)
                and len(value) <= 3
            )
            visit_tensors(item, f"{path}/{number if is_field else '*'}", depth - 1, visit)
    else:
        for key, item in (
            value if isinstance(value, (dict, Mapping)) else containers.attributes_of(value)
        ).items():
            visit_tensors(item, f"{path}/{key}", depth - 1, visit)


class Novelty:
    """Of one data set."""

    def __init__(self) -> None:
        self._columns: dict[str, Column] = {}
        # Whether the values of one tensor have always been less than a size of another.
        self._indexes: dict[tuple[str, str, int], bool] = {}

    def holds(self, record: Record) -> bool:
        return self._columns[record[0]].holds(record)

    def take_in(self, batch: Any) -> tuple[list[Record], tuple[int, ...]]:
        """The records that it sets, and the elements in each of its places. Both may be empty."""
        records: list[Record] = []
        sizes: dict[Column, int] = {}

        def visit(path: str, tensor: Tensor) -> None:
            path = path if len(self._columns) < MOST_PATHS or path in self._columns else "/other"
            column = self._columns.get(path) or self._columns.setdefault(path, Column(path))
            column.take_in(tensor, records)
            sizes[column] = sizes.get(column, 0) + tensor.numel()

        visit_tensors(batch, "", DEEPEST, visit)
        for table in sizes:
            for dim in table.varying:
                self._compare(table, dim, sizes, records)
        return records, tuple(sizes.values())

    def _compare(self, table: Column, dim: int, columns: Any, records: list[Record]) -> None:
        size = table.shape[dim] if dim < len(table.shape) else math.inf
        for indices in columns:
            if indices.highest >= size and self._indexes.get((indices.path, table.path, dim), True):
                self._indexes[indices.path, table.path, dim] = False
                records.append((indices.path, "index", table.path, dim))
