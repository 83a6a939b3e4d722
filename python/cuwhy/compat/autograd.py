"""Gives the backward pass its lines, since autograd's own threads have no Python frames."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import sys
import time
from types import CodeType
from typing import Any, Callable, ContextManager

import torch

from cuwhy.boot.hooks import PACKAGE
from cuwhy.compat import cuda
from cuwhy.compat.dynamo import untraced
from cuwhy.compat.names import MissingNameError, private, replace
from cuwhy.compat.tensors import without_torch_function

ENGINE = "torch.autograd:Variable._execution_engine"
NEXT_NUMBER = "_ZN2at15sequence_number4peekEv"
CURRENT_NODE = "_ZN5torch8autograd16get_current_nodeEv"
# Autograd's thread drops a finished graph after `backward()` has returned. That may take the GIL, which
# aborts the process once Python has begun to shut down.
SECONDS_TO_DROP_A_GRAPH = 0.05


@functools.lru_cache(maxsize=16)
def call_at(file: str, line: int) -> CodeType:
    """PyTorch's warnings take their module and line from the innermost frame, and filters go by those."""
    return compile("\n" * (line - 1) + "function()", file, "eval")


def drop_own_frames(error: BaseException) -> None:
    """The one that has caught it, and that of `call_at`. Before Python 3.11 the first stays."""
    own = error.__traceback__
    if own is not None and own.tb_next is not None:
        error.__traceback__ = own.tb_next = own.tb_next.tb_next


def follow_engine(core: Any, around: Callable[[], ContextManager[Any]] = contextlib.nullcontext) -> None:
    """`core` is the library that reads the frames: ours, or the recorder."""
    base: Any = private("torch._C:_ImperativeEngine")

    class Engine(base):
        idle_from = 0.0

        @untraced
        def run_backward(self, *args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1)
            while caller.f_back and caller.f_code.co_filename.startswith(PACKAGE):
                caller = caller.f_back
            call = call_at(caller.f_code.co_filename, caller.f_lineno)
            function = functools.partial(super().run_backward, *args, **kwargs)
            core.enter_backward()
            try:
                with around():
                    try:
                        return eval(call, caller.f_globals, {"function": function})
                    except BaseException as error:
                        drop_own_frames(error)
                        raise
            finally:
                core.leave_backward()
                Engine.idle_from = time.monotonic() + SECONDS_TO_DROP_A_GRAPH

    replace(ENGINE, lambda _: Engine())
    atexit.register(lambda: time.sleep(max(Engine.idle_from - time.monotonic(), 0)))


def after_backward(callback: Callable[[], object]) -> None:
    """Raises RuntimeError outside a backward pass."""
    private(ENGINE).queue_callback(callback)


def offsets_of_number(next_number: Any) -> set[int]:
    """The places in a new autograd node that hold its number."""
    without_dispatch_modes = private("torch._C:_DisableTorchDispatch")
    # CUDA may start in any of the program's modes, and none of them should see this.
    with torch.inference_mode(False), torch.enable_grad(), without_dispatch_modes(), without_torch_function():
        node = torch.ones((), device="cpu", requires_grad=True).neg().grad_fn
    if node is None:
        return set()
    address = ctypes.c_void_p.from_address(id(node) + object.__basicsize__).value or 0
    return {
        at for at in range(8, 48, 8) if ctypes.c_uint64.from_address(address + at).value == next_number() - 1
    }


def node_numbering() -> tuple[Any, Any, int]:
    """The C functions that give the next node's number and the running node, and where a node keeps it."""
    library = ctypes.CDLL(cuda.library_path())
    for symbol in (NEXT_NUMBER, CURRENT_NODE):
        if not hasattr(library, symbol):
            raise MissingNameError(symbol)
    next_number = library[NEXT_NUMBER]
    next_number.restype = ctypes.c_uint64
    offsets = offsets_of_number(next_number) & offsets_of_number(next_number)
    if len(offsets) != 1:
        raise MissingNameError("torch::autograd::Node::sequence_nr_")
    return next_number, library[CURRENT_NODE], offsets.pop()
