"""Gives CuPy's arrays exact bounds and its kernels PTX, and says so if the program brings a pool back."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any, Callable

from cuwhy.boot.options import like_hardware
from cuwhy.compat.features import feature
from cuwhy.compat.names import replace
from cuwhy.native import core, journal
from cuwhy.native.facts import fact


def watched(choose: Callable[..., Any], pool_type: type, plain: Any) -> Callable[..., Any]:
    @functools.wraps(choose)
    def choose_allocator(allocator: Any = None) -> Any:
        if isinstance(getattr(allocator, "__self__", None), pool_type):
            journal.append_unchecked(fact("cupy.bounds"), fact("cupy.pooled"), fact("cupy.leave-out-pool"))
        return choose(plain if allocator is None else allocator)

    return choose_allocator


def giving_ptx(compile_using_nvcc: Callable[..., Any]) -> Callable[..., Any]:
    """With `backend="nvcc"` CuPy asks for machine code, and no option of the user's changes that."""
    signature = inspect.signature(compile_using_nvcc)

    @functools.wraps(compile_using_nvcc)
    def compile_to_ptx(*args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        # These ask for an object file.
        options = (
            "-rdc=true" if each in ("-dc", "--device-c") else each for each in arguments.get("options", ())
        )
        arguments.update(options=tuple(options), code_type="ptx", separate_compilation=False)
        return compile_using_nvcc(**arguments)

    return compile_to_ptx


def use_allocator(allocator: Any) -> None:
    cuda: Any = sys.modules["cupy.cuda"]
    cuda.set_allocator(allocator)
    cuda.set_allocator = cuda.memory.set_allocator = watched(cuda.set_allocator, cuda.MemoryPool, allocator)
    cuda.using_allocator = watched(cuda.using_allocator, cuda.MemoryPool, allocator)


def install() -> None:
    with feature("cupy.cuda.compiler"):
        replace("cupy.cuda.compiler:compile_using_nvcc", giving_ptx)
    if like_hardware():
        return
    use_allocator(None)
    core.trust_cupy()
