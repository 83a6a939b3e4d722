"""`record --guard`: makes each of CuPy's arrays an allocation of the driver's, which the recorder guards."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from cuwhy.compat.features import tell_of_loss
from cuwhy.integrations.cupy import use_allocator
from cuwhy.native import recorder
from cuwhy.native.facts import fact


@functools.lru_cache(maxsize=None)
def driver() -> ctypes.CDLL:
    """CuPy may have a runtime linked in, whose allocations the recorder cannot see."""
    return ctypes.CDLL("libcuda.so.1")


class Allocation:
    """Like a block of CuPy's pool, it belongs to the stream that it was made in."""

    def __init__(self, cuda: Any, size: int, stream: Any) -> None:
        self.address, self.device = ctypes.c_uint64(), cuda.Device()
        # The stream must outlive it.
        self._stream, self._handle = stream, ctypes.c_void_p(stream.ptr)
        self._free = driver().cuMemFreeAsync
        # This gives the thread its context.
        self.device.use()
        driver().cuMemAllocAsync(ctypes.byref(self.address), ctypes.c_size_t(size), self._handle)

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if self.address and not is_finalizing():
            with self.device:
                self._free(self.address, self._handle)


def allocate(cuda: Any, usual: Any, size: int) -> Any:
    stream = cuda.get_current_stream()
    if stream.is_capturing():
        tell_of_loss(fact("cupy.in-graphs"), fact("cupy.pooled"))
        return usual(size)
    allocation = Allocation(cuda, size, stream)
    if not allocation.address:
        # It is empty, or the usual allocator knows what to raise.
        return usual(size)
    memory = cuda.UnownedMemory(allocation.address.value, size, allocation, allocation.device.id)
    return cuda.MemoryPointer(memory, 0)


def install() -> None:
    cuda: Any = sys.modules["cupy.cuda"]
    # CuPy enables it by itself, perhaps through a runtime that is linked in.
    recorder.assume_peer_access()
    use_allocator(functools.partial(allocate, cuda, cuda.get_allocator()))
