"""The operators that elements are followed through, and where each takes an element of its result from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, List, Tuple

import torch
from torch import Tensor

from cuwhy.ops import memory
from cuwhy.ops.call import Arguments, map_tensors, tensors_in
from cuwhy.provenance import names
from cuwhy.provenance.lineage.operands import Operand

# PyTorch 1 has no schemas, and then nothing is remembered.
if TYPE_CHECKING:
    from cuwhy.ops.schema import Schema

Position = Tuple[int, ...]
Sources = List[Tuple[Operand, Position]]

# These take no int64.
RESIZING = [
    f"{name}{axes}d" for name in ("upsample_nearest", "_upsample_nearest_exact") for axes in (1, 2, 3)
]
# The arguments whose elements an operator only moves. Its other tensors say where to.
MOVED = {
    **dict.fromkeys(["flip", "roll", "tril", "triu", "masked_select"], ("self",)),
    **dict.fromkeys(["index", "index_select", "gather", "take"], ("self",)),
    **dict.fromkeys(["masked_fill", "index_fill"], ("self", "value")),
    **dict.fromkeys(["index_copy", "masked_scatter", "put"], ("self", "source")),
    **dict.fromkeys(RESIZING, ("self",)),
    "cat": ("tensors",),
    "where": ("self", "other"),
    "scatter": ("self", "src", "value"),
    "_index_put_impl": ("self", "values"),
}
# An element of the result comes from those at the same position.
ELEMENTWISE = {
    *("copy", "add", "sub", "mul", "div", "floor_divide", "neg", "abs", "floor", "ceil", "round", "trunc"),
    *("clamp", "clamp_min", "clamp_max", "maximum", "minimum", "cumsum", "bucketize"),
}
# These too, but PyTorch's own kernels cannot be called from Python with the numbers that they may be given.
ELEMENTWISE_ON_HOST = {
    "remainder",
    "fmod",
    "pow",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "__lshift__",
    "__rshift__",
}
# The first result holds some of the input's values.
SELECTING = {"sort", "topk", "max", "min", "amax", "amin", "_unique2", "unique_consecutive", "unique_dim"}
# A path ends at these, unless they wrote only other elements of the storage.
FILLING = {"fill", "zero"}
FOLLOWED_IN_KERNELS = {*MOVED, *ELEMENTWISE, *SELECTING, *FILLING}
FOLLOWED = FOLLOWED_IN_KERNELS | ELEMENTWISE_ON_HOST
MOST_OCCURRENCES = 64


def operands_in(value: Any) -> list[Operand]:
    items = value if isinstance(value, (list, tuple)) else [value]
    return [each for each in items if isinstance(each, Operand)]


def run_again(schema: Schema, arguments: Arguments) -> list[Tensor]:
    return tensors_in(schema.call(map_tensors(lambda each: each.values().clone(), arguments, Operand)))


def moved_from(schema: Schema, arguments: Arguments, position: Position) -> Sources:
    """Runs the operator on the elements' serial numbers. A constant has the number 0."""
    if arguments.get("accumulate") or arguments.get("reduce"):
        return []
    firsts: list[tuple[int, Operand]] = []
    dtype = torch.float64 if schema.base_name in RESIZING else torch.int64

    def numbered(operand: Operand) -> Tensor:
        first = firsts[-1][0] + firsts[-1][1].numel() if firsts else 1
        firsts.append((first, operand))
        return torch.arange(first, first + operand.numel(), dtype=dtype, device=memory.CPU).view(
            operand.shape
        )

    replaced = {
        name: map_tensors(numbered, arguments[name], Operand) if operands_in(arguments[name]) else 0
        for name in MOVED[schema.base_name]
        if name in arguments
    }
    number = int(run_again(schema, {**arguments, **replaced})[0][position])
    return [
        (operand, names.position_of(number - first, operand.shape))
        for first, operand in firsts
        if 0 <= number - first < operand.numel()
    ]


def at_same_position(operand: Operand, position: Position) -> tuple[Operand, Position]:
    own = position[len(position) - len(operand.shape) :]
    return operand, tuple(coordinate if size > 1 else 0 for coordinate, size in zip(own, operand.shape))


def holders_of(operand: Operand, values: Tensor, value: float) -> Sources:
    return [(operand, tuple(each)) for each in (values == value).nonzero()[:MOST_OCCURRENCES].tolist()]


def sources_of(schema: Schema, arguments: Arguments, position: Position, value: float) -> Sources:
    name = schema.base_name
    if name in MOVED:
        return moved_from(schema, arguments, position)
    if name in FILLING:
        return [(each, ()) for each in operands_in(arguments.get("value"))]
    if name in SELECTING and "other" not in arguments:
        return holders_of(arguments["self"], arguments["self"].values(), value)
    read = (
        [arguments["src"]]
        if name == "copy"
        else [value for key, value in arguments.items() if key != "boundaries"]
    )
    return [at_same_position(each, position) for each in operands_in(read)]


def index_behind(schema: Schema, arguments: Arguments, position: Position) -> Sources:
    """For a look-up in a table, such as one that maps ids to classes."""
    if schema.base_name in ("gather", "take"):
        return [(arguments["index"], position)]
    if schema.base_name == "index_select" and position:
        return [at_same_position(arguments["index"], (position[arguments["dim"]],))]
    indices = arguments["indices"] if schema.base_name == "index" else []
    if len(indices) == 1 and indices[0].dtype is not torch.bool:
        return [(indices[0], position[: len(indices[0].shape)])]
    return []
