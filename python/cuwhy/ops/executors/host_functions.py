"""Python code as a node of a CUDA graph, and the tensors that it finds there at each replay."""

from __future__ import annotations

import ctypes
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.compat.dynamo import untraced
from cuwhy.compat.tensors import without_torch_function
from cuwhy.native import core
from cuwhy.native.facts import Fact, fact
from cuwhy.ops import errors, memory
from cuwhy.ops.call import map_tensors

HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# Nothing tells us when a graph is destroyed. These hold addresses, and no memory.
_host_functions: list[Any] = []


class Place:
    """Where a CUDA tensor was at capture. A graph does not keep its tensors alive, and nor does this."""

    def __init__(self, tensor: Tensor) -> None:
        self.address, self.span = tensor.data_ptr(), memory.span(tensor) if tensor.numel() else 0
        self.dtype, self.shape, self.stride = tensor.dtype, tensor.shape, tensor.stride()

    def view(self, operator: str, writes: bool = False) -> Tensor:
        view = torch.empty(0, dtype=self.dtype, device=memory.CPU)
        if self.span == 0:
            return view.as_strided_(self.shape, self.stride)
        storage = memory.checked_storage(
            fact("memory.in-graph", operator=operator), self.address, self.span, writes
        )
        return view.set_(storage, 0, self.shape, self.stride)


def thaw(value: Any, operator: str, writes: bool = False) -> Any:
    return map_tensors(lambda place: place.view(operator, writes), value, Place)


def freeze(tensor: Tensor) -> Any:
    if tensor.is_cuda:
        return Place(tensor)
    # A kernel's scalar argument is fixed at capture, while a copy reads or writes pinned memory at replay.
    return tensor if tensor.is_pinned() else tensor.clone()


def finish_replays_at_once() -> None:
    """Host functions need the GIL, which the program might hold when it next waits for the device."""
    start = torch.cuda.CUDAGraph.replay

    def replay(graph: Any) -> None:
        start(graph)
        torch.cuda.synchronize()

    torch.cuda.CUDAGraph.replay = replay


def refuse(name: str, reason: Fact) -> Exception:
    core.log_unchecked(name, reason)
    return errors.cuda_error(errors.NOT_SUPPORTED, fact("unchecked.because", name=name, reason=reason))


def add_to_graph(name: str, stream: Any, compute: Callable[[], None]) -> None:
    gpu = stream.device.index

    @untraced
    def replay(_: Any) -> None:
        try:
            with without_torch_function(), torch.no_grad(), torch.autocast("cpu", enabled=False):
                compute()
        except Exception as error:
            code = getattr(error, "error_code", None)
            if code is None:
                core.log_unchecked(name, fact("graph.replay-failed", error=str(error)))
            core.raise_fault(gpu, code or errors.NOT_SUPPORTED)

    if not _host_functions:
        finish_replays_at_once()
    _host_functions.append(HostFunction(replay))
    if (
        ctypes.CDLL(None).cudaLaunchHostFunc(ctypes.c_void_p(stream.cuda_stream), _host_functions[-1], None)
        != 0
    ):
        raise refuse(name, fact("graph.cannot-capture"))
