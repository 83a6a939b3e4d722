"""Puts preconditions and host operators in the dispatcher, in the place of operators' CUDA kernels.

An operator that needs neither is left alone, and costs nothing.
"""

from __future__ import annotations

import contextlib
import functools
import warnings
from typing import Any, Callable, Iterator

import torch

from cuwhy.bundles import saving
from cuwhy.compat.dynamo import untraced
from cuwhy.native import core
from cuwhy.ops.executors import coverage, devices, graphs
from cuwhy.ops.executors.cpu import HostOperator
from cuwhy.ops.executors.openmp import teams
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules import indices
from cuwhy.ops.rules.table import RULES, rules_for
from cuwhy.ops.schema import Schema, base_name

# A library's registrations end with it.
_libraries: list[Any] = []


class Kernel:
    """Most operators are never called, so each learns about itself at its first call."""

    def __init__(self, name: str, key: str, on_host: bool, own_kernel: Any) -> None:
        self._name = name
        self._key = key
        self._on_host = on_host
        self._own_kernel = own_kernel
        self._is_special = key != "CUDA" or name.startswith(("aten::_foreach_", "aten::copy"))

    @functools.cached_property
    def _schema(self) -> Schema:
        return Schema(self._name)

    @functools.cached_property
    def _rules(self) -> list[Any]:
        return rules_for(self._schema.base_name, self._schema.parameters)

    @functools.cached_property
    def _host(self) -> HostOperator:
        return HostOperator(self._schema, is_dense=self._key == "CUDA")

    @untraced
    def run(self, *args: Any, **kwargs: Any) -> Any:
        # The program's own modes and subclasses have seen this call already.
        with torch._C.DisableTorchFunction():
            # While a graph is captured, no kernel has run, so there are no values to check.
            if core.is_capturing():
                return self._capture(args, kwargs)
            arguments = self._schema.bind(args, kwargs)
            if self._rules:
                self._check(arguments)
            if not self._on_host:
                return self._launch(args, kwargs)
            if teams.backward_is_starting:
                teams.end_team_after_backward()
            if self._is_special:
                return self._run_special(arguments, args, kwargs)
            return self._host.run(arguments)

    def _run_special(self, arguments: dict[str, Any], args: Any, kwargs: dict[str, Any]) -> Any:
        schema = self._schema
        if self._key in coverage.SPARSE_KEYS:
            self._check_sparse(arguments)
        if schema.base_name.startswith("_foreach_") and self._spans_devices(arguments):
            # Its form for any device only calls the plain operator for each tensor.
            return schema.operator._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        if schema.base_name == "copy" and not args[0].is_cuda:
            # This is where a program learns that an extension's kernel has failed.
            torch.cuda.current_stream(args[1].device).synchronize()
        return self._host.run(arguments)

    def _launch(self, args: Any, kwargs: dict[str, Any]) -> Any:
        keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, self._key))
        return self._own_kernel.call_boxed(keys, *args, **kwargs)

    def _capture(self, args: Any, kwargs: dict[str, Any]) -> Any:
        schema = self._schema
        if self._own_kernel is None or (self._on_host and coverage.needs_closed_library(self._name)):
            stack = core.stack()
            return graphs.capture(
                self._host, schema.bind(args, kwargs), lambda replayed: self._check(replayed, stack)
            )
        if self._rules:
            core.record_unchecked(
                schema.name, "its preconditions are not checked in a CUDA graph", executed=True
            )
        return self._launch(args, kwargs)

    def _check(self, arguments: dict[str, Any], stack: Any = None) -> None:
        if self._rules:
            preconditions.enforce(
                self._schema.name, self._rules, {**self._schema.defaults, **arguments}, stack
            )

    def _check_sparse(self, arguments: dict[str, Any]) -> None:
        for name, tensor in devices.tensors_in(self._schema, arguments):
            found = None if name in self._schema.outputs else indices.sparse_coordinates(name, tensor)
            if found is not None:
                call = saving.Call(self._schema.name, {name: tensor}, saving.SPARSE_COORDINATES)
                raise preconditions.report(self._schema.name, found, call)

    def _spans_devices(self, arguments: dict[str, Any]) -> bool:
        return len({tensor.device for _, tensor in devices.tensors_in(self._schema, arguments)}) > 1


def has_preconditions(name: str) -> bool:
    # An operator that only calls others is checked in those. These two have rules of their own.
    is_checked_early = name in ("aten::embedding", "aten::convolution")
    return base_name(name) in RULES and (coverage.has_kernel(name, "CUDA") or is_checked_early)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """PyTorch warns of a replaced kernel, and refuses one if Python code has replaced it already."""
    replaced: set[str] = getattr(torch.library, "_impls", set())
    by_others = set(replaced)
    replaced.clear()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        replaced.clear()
        replaced.update(by_others)


def register(namespace: str, share: coverage.Share, keeps_own_kernels: bool) -> None:
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith(namespace + "::")]
    library = torch.library.Library(namespace, "IMPL")
    _libraries.append(library)
    with quietly():
        for key in coverage.KEYS:
            on_host = set(coverage.on_host(names, key, share))
            can_pass_on = key == "CUDA" and keeps_own_kernels
            checked = {name for name in names if can_pass_on and has_preconditions(name)}
            for name in on_host | checked:
                own_kernel = torch.library.get_kernel(name, key) if can_pass_on else None
                run: Callable[..., Any] = Kernel(name, key, name in on_host, own_kernel).run
                library.impl(name.partition("::")[2], run, key)
