"""Gives the backward pass its lines, since autograd's own threads have no Python frames."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any, Callable, ContextManager

import torch

from cuwhy.compat.dynamo import untraced
from cuwhy.native import core
from cuwhy.ops.executors.openmp import teams


def follow_engine(core: Any, around: Callable[[], ContextManager[Any]] = contextlib.nullcontext) -> None:
    """`core` is the library that reads the frames: ours, or the recorder."""

    class Engine(torch._C._ImperativeEngine):
        @untraced
        def run_backward(self, *args: Any, **kwargs: Any) -> Any:
            core.enter_backward()
            try:
                with around():
                    return super().run_backward(*args, **kwargs)
            finally:
                core.leave_backward()

    torch.autograd.Variable._execution_engine = Engine()


def offsets_of_number(next_number: Any) -> set[int]:
    """The places in a new autograd node that hold its number."""
    # CUDA may start in any of the program's modes, and none of them should see this.
    with torch.inference_mode(False), torch.enable_grad(), torch._C._DisableTorchDispatch():
        node = torch.ones((), device="cpu", requires_grad=True).neg().grad_fn
    if node is None:
        return set()
    address = ctypes.c_void_p.from_address(id(node) + object.__basicsize__).value or 0
    return {
        at for at in range(8, 48, 8) if ctypes.c_uint64.from_address(address + at).value == next_number() - 1
    }


def follow_autograd() -> None:
    library = ctypes.CDLL(torch._C.__file__)
    next_number = library["_ZN2at15sequence_number4peekEv"]
    next_number.restype = ctypes.c_uint64
    current_node = library["_ZN5torch8autograd16get_current_nodeEv"]
    offsets = offsets_of_number(next_number) & offsets_of_number(next_number)
    if len(offsets) == 1:
        core.follow_autograd(next_number, current_node, offsets.pop())


def install() -> None:
    # Releases before 2.0 cannot tell which node is running.
    with contextlib.suppress(AttributeError), torch._C.DisableTorchFunction():
        follow_autograd()
    follow_engine(core, teams.during_backward)
