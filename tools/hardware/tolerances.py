"""How far two devices may differ where PTX leaves a result approximate or undefined. All else is exact."""

from __future__ import annotations

import math
import re
import struct

# Relative and absolute. Each is twice PTX's bound, since both devices may err, rounded up to a power of two.
APPROXIMATE = {
    r"rcp\.approx\.ftz\.f64": (2**-18, 0.0),
    r"(sin|cos)\.approx": (0.0, 2**-19),
    r"tanh\.approx": (2**-10, 0.0),
    r"lg2\.approx": (2**-21, 2**-21),
    r"\.approx|div\.full": (2**-21, 2**-147),
}


def single(bits: int) -> float:
    return struct.unpack("<f", struct.pack("<I", bits & 0xFFFFFFFF))[0]


def double(bits: int) -> float:
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def is_undefined(code: str, a: int, b: int) -> bool:
    division = re.match(r"(?:div|rem)\.[su](\d+)", code)
    if division:
        return b % 2 ** int(division[1]) == 0
    if re.match(r"(sin|cos)\.approx", code):
        return 2 * math.pi < abs(single(a)) < math.inf
    return code.startswith("fns") and b > 31


def agree(code: str, operands: tuple[int, ...], ours: int, theirs: int) -> bool:
    if ours == theirs or is_undefined(code, *operands[:2]):
        return True
    # The result's type is an instruction's first.
    result = re.search(r"\.(b?f\d+(?:x2)?|tf32|[subpe]\d\w*)", code.split(";")[-1])
    if not result or result[1] not in ("f32", "f64"):
        return False
    x, y = map(single if result[1] == "f32" else double, (ours, theirs))
    # PTX does not say which NaN comes out.
    if math.isnan(x) and math.isnan(y):
        return True
    bounds = next((bounds for pattern, bounds in APPROXIMATE.items() if re.search(pattern, code)), None)
    return bounds is not None and math.isclose(x, y, rel_tol=bounds[0], abs_tol=bounds[1])
