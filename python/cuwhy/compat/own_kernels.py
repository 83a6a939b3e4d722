"""Keeps an operator's own kernel callable after ours has taken its place in the dispatcher."""

from __future__ import annotations

import ctypes
import functools
import threading
from typing import Any, Callable

from cuwhy.compat import cuda, dispatcher
from cuwhy.compat.names import MissingNameError, optional, private

# Takes an operator's name and a key, before our kernel is registered. The result is like the operator.
Keeper = Callable[[str, str], Callable[..., Any]]

DISPATCHER = "_ZN3c1010Dispatcher13realSingletonEv"
FIND_OPERATOR = "_ZN3c1010Dispatcher17findSchemaOrThrowEPKcS2_"
KERNEL_FOR_KEY = "_ZNK3c104impl13OperatorEntry20kernelForDispatchKeyENS_11DispatchKeyE"
# A handle that has a destructor is returned through a pointer.
HANDLE_DESTRUCTOR = "_ZN3c1014OperatorHandleD1Ev"
KERNEL_BYTES = 32  # sizeof(c10::KernelFunction)
SPARE_KEY = "PrivateUse3"


class KernelMover:
    """Before 2.9 nothing gives a replaced kernel back, but the dispatcher keeps it. So it changes places with
    a placeholder under a key that no tensor has, and is called by that key.
    """

    def __init__(self) -> None:
        library = ctypes.PyDLL(cuda.library_path())
        for symbol in (DISPATCHER, FIND_OPERATOR, KERNEL_FOR_KEY):
            if not hasattr(library, symbol):
                raise MissingNameError("torch.library.get_kernel")
            getattr(library, symbol).restype = ctypes.c_void_p
        self._library = library
        self._dispatcher = ctypes.c_void_p(getattr(library, DISPATCHER)())
        self._lock = threading.Lock()

    def _address_of(self, name: str, key: str) -> int:
        operator, _, overload = name.partition(".")
        find = getattr(self._library, FIND_OPERATOR)
        arguments = (self._dispatcher, operator.encode(), overload.encode())
        if hasattr(self._library, HANDLE_DESTRUCTOR):
            handle = (ctypes.c_void_p * 2)()
            find(handle, *arguments)
            entry = handle[0]
        else:
            entry = find(*arguments)
        number = int(getattr(dispatcher.Key, key))
        return getattr(self._library, KERNEL_FOR_KEY)(ctypes.c_void_p(entry), number)

    def _move(self, name: str, address: int) -> None:
        with self._lock:
            if dispatcher.has_kernel(name, SPARE_KEY):
                return
            with dispatcher.registrar(name.partition("::")[0]) as register:
                register(name, SPARE_KEY, lambda *args, **kwargs: NotImplemented)
            spare = self._address_of(name, SPARE_KEY)
            placeholder = ctypes.string_at(spare, KERNEL_BYTES)
            ctypes.memmove(spare, address, KERNEL_BYTES)
            ctypes.memmove(address, placeholder, KERNEL_BYTES)

    def keep(self, name: str, key: str) -> Callable[..., Any]:
        # Raises for an operator with no schema, where the C++ function would end the process.
        call = dispatcher.keyed_function_of(dispatcher.overload_named(name))
        if not dispatcher.has_kernel(name, key):
            composite = next(each for each in dispatcher.COMPOSITES if dispatcher.has_kernel(name, each))
            return functools.partial(call, getattr(dispatcher.Key, composite))
        address = self._address_of(name, key)

        def call_moved(*args: Any, **kwargs: Any) -> Any:
            self._move(name, address)
            return call(getattr(dispatcher.Key, SPARE_KEY), *args, **kwargs)

        return call_moved


mover = functools.lru_cache(maxsize=None)(KernelMover)


@functools.lru_cache(maxsize=None)
def keeper() -> Keeper:
    get_kernel = optional("torch.library:get_kernel")
    if get_kernel is None:
        return mover().keep
    key_set = private("torch._C:DispatchKeySet")
    return lambda name, key: functools.partial(
        get_kernel(name, key).call_boxed, key_set(getattr(dispatcher.Key, key))
    )
