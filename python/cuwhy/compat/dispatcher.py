"""PyTorch's dispatcher, from 2.0 on. Importing this probes all that it uses."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, Callable, Iterator

import torch

from cuwhy.compat.names import getter, optional, private

ANY_OVERLOAD = "torch:ops.aten.add.Tensor"
COMPOSITES = (
    "CompositeExplicitAutogradNonFunctional",
    "CompositeExplicitAutograd",
    "CompositeImplicitAutograd",
)

Key = private("torch._C:DispatchKey")
has_kernel = private("torch._C:_dispatch_has_kernel_for_dispatch_key")
schema_of = getter(ANY_OVERLOAD + "._schema")
# Both skip the Python code of a call, and the second calls the kernel of the key that it is given first.
function_of = getter(ANY_OVERLOAD + "._op")
keyed_function_of = getter(ANY_OVERLOAD + "._op_dk")
takes_numbers = optional("torch._C:_should_allow_numbers_as_tensors", lambda name: False)
torch_functions = optional("torch._C:_VariableFunctions")

# A library's registrations end with it.
_libraries: list[Any] = []


def overload_named(name: str) -> Any:
    """`name` is the dispatcher's: "aten::add.Tensor"."""
    namespace, _, rest = name.partition("::")
    short_name, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), short_name), overload or "default")


def could_not_reach_python(error: BaseException) -> bool:
    """A kernel may wrap a number as a CUDA tensor, as `pow(2, x)` does, which no Python kernel can take."""
    return "INTERNAL ASSERT FAILED" in str(error) and "pybind_utils.cpp" in str(error)


@contextlib.contextmanager
def registrar(namespace: str) -> Iterator[Callable[[str, str, Any], None]]:
    """Gives `register(name, key, kernel)`.

    PyTorch warns of a replaced kernel, and refuses one if Python code has replaced it already.
    """
    library = torch.library.Library(namespace, "IMPL")
    _libraries.append(library)
    replaced: set[str] = optional("torch.library:_impls", set())
    by_others = set(replaced)
    replaced.clear()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield lambda name, key, kernel: library.impl(name.partition("::")[2], kernel, key)
    finally:
        replaced.clear()
        replaced.update(by_others)


class Redispatch:
    """For a kernel at BackendSelect, which comes just before the backend's own."""

    def __init__(self) -> None:
        self._keys_of = private("torch._C:_dispatch_keys")
        self._cpu = private("torch._C:DispatchKeySet")(Key.CPU)
        self._backends = private("torch._C:_dispatch_keyset_full_after")(Key.BackendSelect)

    def next_key(self, name: str, tensors: list[torch.Tensor]) -> Any:
        keys = self._cpu
        for tensor in tensors:
            keys = keys | self._keys_of(tensor)
        backend = (keys & self._backends).highestPriorityTypeId()
        for candidate in (backend, *(getattr(Key, composite) for composite in COMPOSITES)):
            if has_kernel(name, candidate):
                return candidate
        raise NotImplementedError(f"Could not run '{name}' with arguments from the '{backend.name}' backend.")
