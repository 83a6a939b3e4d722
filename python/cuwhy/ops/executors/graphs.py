"""A host operator in a CUDA graph: a host function that computes it again at each replay."""

from __future__ import annotations

import ctypes
from typing import Any, Callable

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map

from cuwhy.compat.dynamo import untraced
from cuwhy.native import core
from cuwhy.ops import errors, memory
from cuwhy.ops.executors import devices, generators, work
from cuwhy.ops.executors.cpu import HostOperator

HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# Nothing tells us when a graph is destroyed. These hold addresses, and no memory.
_host_functions: list[Any] = []


class Place:
    """Where a CUDA tensor was at capture. A graph does not keep its tensors alive, and nor does this."""

    def __init__(self, tensor: Tensor) -> None:
        self.address, self.span = tensor.data_ptr(), memory.span(tensor) if tensor.numel() else 0
        self.dtype, self.shape, self.stride = tensor.dtype, tensor.shape, tensor.stride()

    def view(self, operator: str) -> Tensor:
        view = torch.empty(0, dtype=self.dtype, device=memory.CPU)
        if self.span == 0:
            return view.as_strided_(self.shape, self.stride)
        storage = memory.checked_storage(
            f"`{operator}` in a CUDA graph", self.address, self.span, writes=False
        )
        return view.set_(storage, 0, self.shape, self.stride)


def can_capture(host: HostOperator, arguments: dict[str, Any]) -> bool:
    tensors = [tensor for _, tensor in devices.tensors_in(host.schema, arguments)]
    if any(t.layout is not torch.strided or t.is_nested or t.is_conj() or t.is_neg() for t in tensors):
        return False
    return not work.waits_on_gpu(host.schema)


def surely_waits(host: HostOperator, arguments: dict[str, Any]) -> bool:
    """Whether the CUDA operator waits for its stream, which a capture refuses."""
    name = host.schema.base_name
    if name == "copy":
        return arguments["self"].is_cuda != arguments["src"].is_cuda and not arguments.get("non_blocking")
    if name == "index":
        return work.indexes_by_mask(arguments)
    return work.waits_on_gpu(host.schema) and arguments.get("output_size") is None


def rehearse(host: HostOperator, arguments: dict[str, Any], device: torch.device) -> Any:
    """Makes the results, with meaningless values: no input has been computed yet."""
    originals: dict[int, tuple[Tensor, Tensor]] = {}

    def stand_in(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        # Index 0 and probability 1 are valid everywhere.
        copy = torch.full_like(value, int(value.is_floating_point()), device=memory.CPU, pin_memory=False)
        originals[id(copy)] = (copy, value)
        return copy

    def on_device(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        if id(value) in originals and host.schema.declared_written:
            return originals[id(value)][1]
        return memory.upload(value, device)[0]

    with generators.rehearsal():
        result = host.compute(host.for_cpu(tree_map(stand_in, arguments), device))
    for copy, original in originals.values():
        if copy.shape != original.shape:
            original.resize_(copy.shape)
    return tree_map(on_device, result)


def freeze(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    if value.is_cuda:
        return Place(value)
    # A kernel's scalar argument is fixed at capture, while a copy reads or writes pinned memory at replay.
    return value if value.is_pinned() else value.clone()


def finish_replays_at_once() -> None:
    """Host functions need the GIL, which the program might hold when it next waits for the device."""
    start = torch.cuda.CUDAGraph.replay

    def replay(graph: Any) -> None:
        start(graph)
        torch.cuda.synchronize()

    torch.cuda.CUDAGraph.replay = replay


def capture(host: HostOperator, arguments: dict[str, Any], check: Callable[[dict[str, Any]], None]) -> Any:
    name = host.schema.name
    device = devices.common_device(host.schema, arguments)
    if surely_waits(host, arguments):
        torch.cuda.current_stream(device).synchronize()
    if not can_capture(host, arguments):
        core.record_unchecked(
            name, "runs on the host, and cannot be captured in a CUDA graph with these arguments"
        )
        raise errors.cuda_error(errors.NOT_SUPPORTED, f"{name} cannot be captured in a CUDA graph")
    result = rehearse(host, arguments, device)
    for output in tree_flatten([result, [arguments.get(each) for each in host.schema.written]])[0]:
        if isinstance(output, Tensor):
            memory.note_written(output)
    frozen = tree_map(freeze, arguments)
    outputs = [] if host.schema.declared_written else tree_flatten(tree_map(freeze, result))[0]

    def thaw(value: Any) -> Any:
        return value.view(name) if isinstance(value, Place) else value

    def compute() -> None:
        on_host = tree_map(thaw, frozen)
        check(on_host)
        for output, value in zip(outputs, tree_flatten(host.compute(host.for_cpu(on_host, device)))[0]):
            if isinstance(output, Place):
                output.view(name).copy_(value)

    @untraced
    def replay(_: Any) -> None:
        host.count()
        try:
            with torch._C.DisableTorchFunction(), torch.no_grad(), torch.autocast("cpu", enabled=False):
                compute()
        except Exception as error:
            code = getattr(error, "error_code", None)
            if code is None:
                core.record_unchecked(name, f"failed when a CUDA graph was replayed: {error}")
            core.raise_fault(device.index, code or errors.ERROR_CODES[errors.NOT_SUPPORTED])

    if not _host_functions:
        finish_replays_at_once()
    _host_functions.append(HostFunction(replay))
    stream = ctypes.c_void_p(torch.cuda.current_stream(device).cuda_stream)
    if ctypes.CDLL(None).cudaLaunchHostFunc(stream, _host_functions[-1], None) != 0:
        raise errors.cuda_error(errors.NOT_SUPPORTED, f"{name} could not be added to the CUDA graph")
    return result
