"""A library's operator runs its own kernels if they have PTX, and otherwise its own CPU implementation."""

from __future__ import annotations

import functools
import threading
from typing import Any, Sequence

import torch

from cuwhy.compat import cuda, dispatcher, own_kernels
from cuwhy.compat.features import feature
from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops import memory
from cuwhy.ops.call import OpCall, Pipeline, proceed
from cuwhy.ops.executors import coverage, cpu, graphs
from cuwhy.ops.intercept.dispatcher import Kernel
from cuwhy.ops.schema import Schema

BUILT_IN = ("_", "aten::", "c10d", "fsdp::", "inductor", "prim", "quantized::", "symm_mem::", "torchvision::")

_adopted: set[str] = set()
_adopting = threading.local()


class LibraryOperator:
    def __init__(self, schema: Schema) -> None:
        self._host = cpu.host_operator(schema, is_dense=True)
        self._lacks_ptx = False
        self._has_run = False

    def run(self, call: OpCall) -> Any:
        if self._lacks_ptx:
            return self._host.run(call)
        # Kernels that do have PTX may change these before one is met that has none.
        written = [
            (tensor, memory.read(tensor).clone())
            for name, tensor in call.signature.tensors_in({} if self._has_run else call.arguments)
            if name in call.signature.declared_written and tensor.is_cuda
        ]
        self._has_run = True
        core.begin_dry_call(core.FROM_FIRST_KERNEL_WITHOUT_PTX)
        try:
            result = proceed(call)
        except BaseException as error:
            if not (core.end_dry_call().stopped and isinstance(error, Exception)):
                raise
        else:
            if not core.end_dry_call().is_dry:
                return result
            del result
        self._lacks_ptx = True
        for tensor, values in written:
            memory.read(tensor).copy_(values)
        return self._host.run(call)

    def capture(self, call: OpCall) -> Any:
        return graphs.capture(self._host, [], call) if self._lacks_ptx else proceed(call)


def build(schema: Schema) -> Sequence[Pipeline]:
    operator = LibraryOperator(schema)
    return [Pipeline([], executor) for executor in (operator.run, operator.capture, proceed)]


def adopt(names: list[str]) -> None:
    if getattr(_adopting, "is_busy", False):
        return
    _adopting.is_busy = True
    with feature(fact("feature.library-operators")):
        for name in names:
            if name.startswith(BUILT_IN) or name in _adopted or not has_both_kernels(name):
                continue
            _adopted.add(name)
            kernel = Kernel(name, own_kernels.keeper()(name, "CUDA"), build, core.thread_mode)
            with dispatcher.registrar(name.partition("::")[0]) as register:
                register(name, "CUDA", kernel.run)
    _adopting.is_busy = False


def has_both_kernels(name: str) -> bool:
    """A kernel may be registered before its operator is defined."""
    try:
        return (
            dispatcher.has_kernel(name, "CUDA")
            and coverage.runs_on_cpu(name, "CUDA")
            and bool(dispatcher.overload_named(name))
        )
    except (AttributeError, RuntimeError):
        return False


def install() -> None:
    """Libraries may come later, from a binary or from Python."""
    load_library, register_kernel = torch.ops.load_library, torch.library.Library.impl

    @functools.wraps(load_library)
    def load_and_adopt(path: Any) -> None:
        load_library(path)
        adopt(cuda.operator_names())

    @functools.wraps(register_kernel)
    def register_and_adopt(library: Any, op_name: Any, *args: Any, **kwargs: Any) -> Any:
        result = register_kernel(library, op_name, *args, **kwargs)
        name = op_name if isinstance(op_name, str) else op_name.name()
        adopt([f"{library.ns}::{name.rpartition('::')[2]}"])
        return result

    torch.ops.load_library, torch.library.Library.impl = load_and_adopt, register_and_adopt
    adopt(cuda.operator_names())
