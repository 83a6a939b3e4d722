"""Tells whether the program has edited a batch's tensor, since a large one is saved only at the fault."""

from __future__ import annotations

import zlib

from torch import Tensor

PROBES = 251


def probe_of(tensor: Tensor) -> int:
    """A checksum of some elements, cheap enough for every batch."""
    flat = tensor.detach().reshape(-1)
    # An odd step does not stay in one column of an image.
    return zlib.crc32(repr(flat[:: len(flat) // PROBES | 1].tolist()).encode())
