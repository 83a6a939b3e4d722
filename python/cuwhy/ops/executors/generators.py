"""Random numbers come from the CUDA generator's state, so that seeding and restoring it work."""

from __future__ import annotations

import contextlib
import struct
import threading
from typing import Iterator

import torch

# The device of the host operator that this thread is running.
current = threading.local()

MASK = (1 << 64) - 1
# A CUDA generator's state ends with its seed and its offset, which moves in fours.
STATE_END = struct.Struct("Qq")
OFFSET_STEP = 4


def advance(generator: torch.Generator) -> int:
    """Returns the offset from before."""
    if hasattr(generator, "set_offset"):
        offset = generator.get_offset()
        generator.set_offset(offset + OFFSET_STEP)
        return offset
    state = bytes(generator.get_state().tolist())
    seed, offset = STATE_END.unpack(state[-STATE_END.size :])
    state = state[: -STATE_END.size] + STATE_END.pack(seed, offset + OFFSET_STEP)
    generator.set_state(torch.tensor(list(state), dtype=torch.uint8, device="cpu"))
    return offset


@contextlib.contextmanager
def rehearsal() -> Iterator[None]:
    """Numbers drawn within it are thrown away, and move no generator."""
    current.is_rehearsal = True
    try:
        yield
    finally:
        current.is_rehearsal = False


def next_seed(device: torch.device, generator: torch.Generator | None = None) -> int:
    if getattr(current, "is_rehearsal", False):
        return 0
    if generator is None:
        generator = torch.cuda.default_generators[device.index]
    # The CPU's generator uses only the low half of a seed, so every bit must reach it.
    mixed = (generator.initial_seed() + (advance(generator) + 1) * 0x9E3779B97F4A7C15) & MASK
    mixed = ((mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    return (mixed ^ (mixed >> 32)) & (MASK >> 1)


def seeded(seed: int) -> torch.Generator:
    return torch.Generator("cpu").manual_seed(seed)


def next_generator(device: torch.device, generator: torch.Generator | None = None) -> torch.Generator:
    return seeded(next_seed(device, generator))
