"""Recognizes ids that were stored or read as the wrong integer type. The usual advice would spoil them."""

from __future__ import annotations

from torch import Tensor

from cuwhy.native.facts import Fact, fact

ADVICE = {"advice.signed-id", "advice.unsigned-marker", "advice.joined-ids", "advice.split-ids"}
# Markers such as -1, -100 and -200 are above this.
LOWEST_MARKER = -1000
ENOUGH_FOR_A_PATTERN = 32


def is_marker(value: int) -> bool:
    return value >= LOWEST_MARKER or value == -9999


def are_joined(ids: Tensor, size: int, bits: int) -> bool:
    """Each is two ids side by side. In a table that fills the type, any halves would fit."""
    low, high = ids % 2**bits, ids >> bits & 2**bits - 1
    if size > 0.85 * 2**bits or (bits < 32 and int(ids.abs().max()) >> 2 * bits):
        return False
    return max(int(low.max()), int(high.max())) < size and 4 * len(high.unique()) >= min(len(ids), 64)


def are_split(ids: Tensor) -> bool:
    """Every second one is an upper half, which is small. Where two rows meet, the rhythm may break."""
    is_large = ids > 3
    alternates = (is_large[1:] != is_large[:-1]).double().mean() > 0.9
    return bool(alternates) and int(ids.min()) == 0 and 2**15 <= int(ids.max()) < 2**16


def advice_for(values: Tensor, size: int, markers: tuple[int, ...], ignored: int | None = None) -> list[Fact]:
    """`size` is the number of rows or classes."""
    ids = values.reshape(-1).long()
    ids = ids if ignored is None else ids[ids != ignored]
    bad = ids[(ids < 0) | (ids >= size)]
    if not len(bad):
        return []
    first, low, high = int(bad[0]), int(bad.min()), int(bad.max())
    if low >= -(2**15) and high + 2**16 < size and not is_marker(low):
        return [fact("advice.signed-id", value=first, id=first + 2**16)]
    for bits in (16, 32):
        if low == high and low - 2**bits in markers and size < 0.9 * low:
            return [fact("advice.unsigned-marker", value=low, marker=low - 2**bits, bits=bits)]
        if len(ids) >= ENOUGH_FOR_A_PATTERN and 2 * len(bad) > len(ids) and are_joined(ids, size, bits):
            return [fact("advice.joined-ids", bits=bits, wider=2 * bits)]
    return [fact("advice.split-ids")] if len(ids) >= ENOUGH_FOR_A_PATTERN and are_split(ids) else []
