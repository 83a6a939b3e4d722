"""Makes each of CuPy's arrays one exact allocation, and says so if the program brings a pool back."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

from cuwhy.boot.options import like_hardware
from cuwhy.native import core


def watched(choose: Callable[..., Any], pool_type: type) -> Callable[..., Any]:
    @functools.wraps(choose)
    def choose_allocator(allocator: Any = None) -> Any:
        if isinstance(getattr(allocator, "__self__", None), pool_type):
            core.record_unchecked(
                "the bounds of CuPy's arrays",
                "they share the blocks of a memory pool, where an overrun goes unseen",
                help="while checking, leave out the call that makes a `MemoryPool` the allocator",
            )
        return choose(allocator)

    return choose_allocator


def install() -> None:
    if like_hardware():
        return
    cuda: Any = sys.modules["cupy.cuda"]
    cuda.set_allocator(None)
    cuda.set_allocator = cuda.memory.set_allocator = watched(cuda.set_allocator, cuda.MemoryPool)
    cuda.using_allocator = watched(cuda.using_allocator, cuda.MemoryPool)
    core.trust_cupy()
