"""Keeps an operator's own kernel callable after ours has taken its place in the dispatcher."""

from __future__ import annotations

import ctypes
import functools
import threading
from typing import Any, Callable

from cuwhy.compat import dispatcher
from cuwhy.compat.dispatch_table import Entries
from cuwhy.compat.names import optional, private

# Takes an operator's name and a key, before our kernel is registered. The result is like the operator.
Keeper = Callable[[str, str], Callable[..., Any]]

KERNEL_BYTES = 32  # sizeof(c10::KernelFunction)
SPARE_KEY = "PrivateUse3"


class KernelMover:
    """Before 2.9 nothing gives a replaced kernel back, but the dispatcher keeps it. So it changes places with
    a placeholder under a key that no tensor has, and is called by that key.
    """

    def __init__(self) -> None:
        self._address_of = Entries().kernel_address
        self._lock = threading.Lock()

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
