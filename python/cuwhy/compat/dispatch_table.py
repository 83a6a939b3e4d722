"""The dispatcher's own memory: each operator's entry, with its kernels and the table that calls go by."""

from __future__ import annotations

import ctypes
import struct
from typing import Any, Callable

from cuwhy.compat import cuda, dispatcher
from cuwhy.compat.names import MissingNameError

DISPATCHER = "_ZN3c1010Dispatcher13realSingletonEv"
FIND_OPERATOR = "_ZN3c1010Dispatcher17findSchemaOrThrowEPKcS2_"
KERNEL_FOR_KEY = "_ZNK3c104impl13OperatorEntry20kernelForDispatchKeyENS_11DispatchKeyE"
# A handle that has a destructor is returned through a pointer.
HANDLE_DESTRUCTOR = "_ZN3c1014OperatorHandleD1Ev"
# As `TorchFunctions` in src/preload/recorder/planned_calls.h. PyTorch has them all from 2.9.
STABLE_FUNCTIONS = ["is_defined"] + [
    "get_" + name
    for name in (
        "dim",
        "sizes",
        "strides",
        "dtype",
        "device_type",
        "device_index",
        "data_ptr",
        "current_cuda_stream",
    )
]
# A kernel starts with its functor, and the function that takes that and the boxed arguments.
BOXED = struct.Struct("PP")
# CUDA's place in the table lies within so much of an entry, which is several times as long.
HEAD_BYTES = 1024


def find(library: ctypes.CDLL, symbol: str) -> Any:
    if not hasattr(library, symbol):
        raise MissingNameError(symbol)
    function = library[symbol]
    function.restype = ctypes.c_void_p
    return function


class Entries:
    """An operator that has no schema, or no kernel for the key, would end the process."""

    def __init__(self) -> None:
        self.library = ctypes.PyDLL(cuda.library_path())
        self._dispatcher = ctypes.c_void_p(find(self.library, DISPATCHER)())
        self._find_operator = find(self.library, FIND_OPERATOR)
        self._kernel_for_key = find(self.library, KERNEL_FOR_KEY)

    def address(self, name: str) -> int:
        operator, _, overload = name.partition(".")
        arguments = (self._dispatcher, operator.encode(), overload.encode())
        if not hasattr(self.library, HANDLE_DESTRUCTOR):
            return self._find_operator(*arguments)
        handle = (ctypes.c_void_p * 2)()
        self._find_operator(handle, *arguments)
        return handle[0] or 0

    def kernel_address(self, name: str, key: str) -> int:
        return self._kernel_for_key(ctypes.c_void_p(self.address(name)), int(getattr(dispatcher.Key, key)))


class CudaTable:
    """Puts a C function in front of a kernel in Python.

    Only the table's copy of that kernel changes. If the dispatcher fills the table again, calls go straight
    to Python, which is slower and still right.
    """

    def __init__(self) -> None:
        self._entries = Entries()
        functions = [find(self._entries.library, "aoti_torch_" + name) for name in STABLE_FUNCTIONS]
        self.stable_functions = (ctypes.c_void_p * len(functions))(
            *(ctypes.cast(each, ctypes.c_void_p) for each in functions)
        )

    def register_behind(
        self, name: str, register: Callable[[], None], front: Callable[[bytes, bytes], int | None]
    ) -> int | None:
        """`front(registered, replaced)` gives the function. Returns the functor that it will be given."""
        entry = self._entries.address(name)
        before = ctypes.string_at(entry, HEAD_BYTES)
        register()
        registered = ctypes.string_at(self._entries.kernel_address(name, "CUDA"), BOXED.size)
        after = ctypes.string_at(entry, HEAD_BYTES)
        at = after.find(registered)
        replaced = before[at : at + BOXED.size]
        if after.count(registered) != 1 or replaced == registered or BOXED.unpack(replaced)[1] == 0:
            return None
        function = front(registered, replaced)
        if function is None:
            return None
        ctypes.c_void_p.from_address(entry + at + BOXED.size // 2).value = function
        return BOXED.unpack(registered)[0]
