"""Keeps a batch's tensors after the program has let go of them, without using up what the program needs.

A tensor from a DataLoader's worker lies in /dev/shm, and holds a file descriptor as long as it lives.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref

import torch
from torch import Tensor

MREMAP_MAYMOVE = 1
MAP_FAILED = ctypes.c_void_p(-1).value
# For one batch. Linux allows a process 65,530.
MOST_MAPPINGS = 1024
# One batch may keep this part of /dev/shm, so four keep a sixteenth.
SHARE = 64

_libc = ctypes.CDLL(None)
_libc.mremap.restype = ctypes.c_void_p
_libc.mremap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)


def spare_shared_memory() -> int:
    """A worker dies when /dev/shm is full, and a container's has 64 MiB by default."""
    try:
        room = os.statvfs("/dev/shm")
    except OSError:
        return 0
    return room.f_blocks * room.f_frsize // SHARE if 2 * room.f_bavail >= room.f_blocks else 0


def storage_bytes(tensor: Tensor) -> int:
    if hasattr(tensor, "untyped_storage"):
        return tensor.untyped_storage().nbytes()
    return tensor.storage().size() * tensor.element_size()


def mapped_again(tensor: Tensor) -> Tensor | None:
    """The same pages at another address. That copies nothing, and a mapping needs no descriptor."""
    if tensor.is_quantized or tensor.is_complex() or not tensor.numel():
        return None
    elements = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    lead, size = tensor.data_ptr() % mmap.PAGESIZE, elements * tensor.element_size()
    # With an old size of 0, mremap duplicates a shared mapping.
    address = _libc.mremap(tensor.data_ptr() - lead, 0, lead + size, MREMAP_MAYMOVE)
    if address == MAP_FAILED:
        return None
    pages = (ctypes.c_char * size).from_address(address + lead)
    # Not at exit, when the recorder may still read them.
    weakref.finalize(pages, _libc.munmap, address, lead + size).atexit = False
    return torch.frombuffer(pages, dtype=tensor.dtype).as_strided(tensor.shape, tensor.stride())


def hold(tensors: list[Tensor]) -> list[Tensor]:
    """Equal tensors that are safe to keep. Shared ones are mapped again while there is room, or copied."""
    held = [tensor.detach() for tensor in tensors]
    shared = [(storage_bytes(each), i) for i, each in enumerate(held) if each.is_shared()]
    spare = spare_shared_memory() if shared else 0
    # The largest first, since they cost most to copy.
    for rank, (size, i) in enumerate(sorted(shared, reverse=True)):
        again = mapped_again(held[i]) if size <= spare and rank < MOST_MAPPINGS else None
        spare -= 0 if again is None else size
        held[i] = held[i].clone() if again is None else again
    return held
