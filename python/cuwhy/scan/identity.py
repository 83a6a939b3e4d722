"""Tells whether two DataLoaders read the same data. Programs often make theirs anew for each epoch."""

from __future__ import annotations

import sys
from typing import Any

from torch import Tensor

from cuwhy.ops import memory
from cuwhy.provenance import containers, names

DEEPEST = 4
SAMPLED = 32
MOST_SUMMED = 1 << 24


def spread_over(count: int) -> range:
    return range(0, count, max(1, count // SAMPLED))


def fingerprint(value: Any, depth: int = DEEPEST) -> Any:
    """From a few of its values. None of the program's code runs."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str, bytes, range):
        return repr(value)[:200]
    if kind.__module__.startswith("pathlib"):
        return str(value)
    if (
        isinstance(value, Tensor) and containers.is_plain(value) and not value.is_cuda
    ) or kind.__name__ == "ndarray":
        if memory.product(value.shape) <= MOST_SUMMED and str(value.dtype).rpartition(".")[2].startswith(
            ("int", "uint", "float")
        ):
            return value.shape, repr(value.sum().item())
        return value.shape, repr(
            [value[row].reshape(-1)[:SAMPLED].tolist() for row in spread_over(len(value))]
        ) if value.ndim > 1 else ""
    if depth == 0:
        return kind.__name__
    if kind in (list, tuple):
        return len(value), tuple(fingerprint(value[index], depth - 1) for index in spread_over(len(value)))
    items = value if kind is dict else containers.attributes_of(value)
    # What changes from one epoch to the next is no part of it.
    kept = [
        (key, item)
        for key, item in list(items.items())[:64]
        if "epoch" not in str(key) and "iter" not in str(key)
    ]
    return kind.__name__, len(items), tuple(fingerprint(item, depth - 1) for _, item in kept)


def users_line() -> str:
    frame = names.users_frame(sys._getframe())
    return "" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


def caller_mentions(word: str) -> bool:
    """Whether we were called by a line of the user's that has this word."""
    caller = next(names.frames(sys._getframe()), None)
    return caller is not None and names.is_users(caller) and word in names.words_on_line(caller)


def key_of(loader: Any) -> Any:
    """Data that is read at another line, or for another caller, may meet another model."""
    lines = tuple(
        (each.f_code.co_filename, each.f_lineno)
        for each in names.frames(sys._getframe())
        if names.is_users(each)
    )
    try:
        return (
            lines,
            fingerprint(loader.dataset),
            fingerprint(loader.batch_sampler or loader.sampler, 3),
            loader.batch_size,
        )
    except Exception:
        return lines, id(loader)


def wrapped_data_sets(dataset: Any) -> list[Any]:
    """It, and those that it wraps."""
    chain = [dataset]
    while len(chain) < 8:
        attributes = containers.attributes_of(chain[-1])
        inner = next((attributes[name] for name in ("dataset", "_dataset") if name in attributes), None)
        if inner is None:
            break
        chain.append(inner)
    return chain
