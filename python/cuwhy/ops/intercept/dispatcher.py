"""Puts pipelines in the dispatcher. An operator that needs none is left alone, and costs nothing."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from cuwhy.compat import dispatcher
from cuwhy.compat.dynamo import untraced
from cuwhy.compat.tensors import without_torch_function
from cuwhy.ops.call import Arguments, OpCall, Pipeline, base_name, tensors_in
from cuwhy.ops.rules.table import RULES
from cuwhy.ops.schema import Schema


class Kernel:
    """Most operators are never called, so each learns about itself at its first call."""

    def __init__(
        self,
        name: str,
        own_kernel: Callable[..., Any] | None,
        build: Callable[[Schema], Sequence[Pipeline]],
        choose: Callable[[], int] = int,
        wraps_numbers: bool = True,
    ) -> None:
        """For each call, `choose` picks one of the pipelines that `build` has given."""
        self._name = name
        self._own_kernel: Any = own_kernel
        self._original = self._call_own_kernel if own_kernel is not None else None
        self._build = build
        self._choose = choose
        self._wraps_numbers = wraps_numbers
        self._pipelines: Sequence[Pipeline] = ()

    def _call_own_kernel(self, arguments: Arguments) -> Any:
        return self._own_kernel(
            **(self._schema.wrap_numbers(arguments) if self._wraps_numbers else arguments)
        )

    @untraced
    def run(self, *args: Any, **kwargs: Any) -> Any:
        # The program's own modes and subclasses have seen this call already.
        with without_torch_function():
            if not self._pipelines:
                self._schema = Schema(self._name)
                self._pipelines = self._build(self._schema)
            schema = self._schema
            return self._pipelines[self._choose()].run(
                OpCall(schema, schema.bind(args, kwargs), self._original)
            )


def has_preconditions(name: str) -> bool:
    # An operator that only calls others is checked in those. These two have rules of their own.
    is_checked_early = name in ("aten::embedding", "aten::convolution")
    return base_name(name) in RULES and (dispatcher.has_kernel(name, "CUDA") or is_checked_early)


def put_ahead(name: str, pipeline: Pipeline, register: Callable[[str, str, Any], None]) -> bool:
    """Ahead of an operator's kernels, which stay in place. It also sees calls on the CPU."""
    schema = Schema(name)
    # One that makes a tensor from nothing has no inputs, and picks its own backend.
    if not schema.tensors or dispatcher.has_kernel(name, "BackendSelect"):
        return False
    redispatch = dispatcher.Redispatch()
    is_composite = dispatcher.has_kernel(name, "CompositeImplicitAutograd") and not dispatcher.has_kernel(
        name, "CUDA"
    )

    def call_next(**arguments: Any) -> Any:
        if is_composite:
            return schema.call_at_key(dispatcher.Key.CompositeImplicitAutograd, **arguments)
        return schema.call_at_key(
            redispatch.next_key(name, tensors_in(list(arguments.values()))), **arguments
        )

    # A composite only calls others, which autograd must see.
    for key in ("AutogradCUDA", "CUDA") if is_composite else ("BackendSelect",):
        register(
            name,
            key,
            Kernel(name, call_next, lambda _: [pipeline], wraps_numbers=not schema.takes_numbers).run,
        )
    return True
