"""Where Python and NumPy keep their global generators' states. Asking for one costs far more than a copy.

Each place is first confirmed on a generator of our own.
"""

from __future__ import annotations

import ctypes
import random
import struct
from typing import Any, Dict, List, Tuple

from cuwhy.compat.names import MissingNameError, private

WORDS = struct.Struct("<624I")
# The address and size of the runs of bytes that make up each field.
Places = Dict[str, List[Tuple[int, int]]]


def python_generator() -> Any:
    return private("random:_inst")


def python_places() -> Places:
    """The words end with the position, as `getstate` gives them."""

    def of(generator: Any) -> list[tuple[int, int]]:
        start = id(generator) + object.__basicsize__
        return [(start + 4, WORDS.size), (start, 4)]

    own = random.Random(0)
    if b"".join(ctypes.string_at(*each) for each in of(own)) != struct.pack("<625I", *own.getstate()[1]):
        raise MissingNameError("_random.Random.state")
    return {"words": of(python_generator())}


def numpy_bit_generator(numpy_random: Any) -> Any:
    """A program may replace it. None before NumPy 1.17, and while the module is being imported."""
    try:
        return numpy_random.mtrand._rand._bit_generator
    except AttributeError:
        return None


def numpy_places(bit_generator: Any) -> Places:
    """Empty unless it is the usual kind."""
    if type(bit_generator) is not private("numpy.random:MT19937"):
        return {}
    own, position, gauss = private("numpy.random:RandomState")(0), 7, 0.123456789
    words = own.get_state()[1]
    own.set_state(("MT19937", words, position, 1, gauss))
    at = ctypes.string_at(id(own), type(own).__basicsize__).find(struct.pack("<i4xd", 1, gauss))
    held = ctypes.string_at(own._bit_generator.ctypes.state_address, WORDS.size + 4)
    if at < 0 or held != WORDS.pack(*words) + struct.pack("<i", position):
        raise MissingNameError("numpy.random.RandomState._aug_state")
    state, spare = bit_generator.ctypes.state_address, id(private("numpy.random.mtrand:_rand")) + at
    return {
        "words": [(state, WORDS.size)],
        "position": [(state + WORDS.size, 4)],
        "has_gauss": [(spare, 4)],
        "gauss": [(spare + 8, 8)],
    }
