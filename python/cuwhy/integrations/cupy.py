"""Makes each of CuPy's arrays one exact allocation, and says so if the program brings a pool back."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

from cuwhy.boot.options import like_hardware
from cuwhy.native import core
from cuwhy.native.facts import fact


def watched(choose: Callable[..., Any], pool_type: type) -> Callable[..., Any]:
    @functools.wraps(choose)
    def choose_allocator(allocator: Any = None) -> Any:
        if isinstance(getattr(allocator, "__self__", None), pool_type):
            core.log_unchecked(fact("cupy.bounds"), fact("cupy.pooled"), fact("cupy.leave-out-pool"))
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
