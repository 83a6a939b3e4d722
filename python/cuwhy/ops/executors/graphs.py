"""A host operator in a CUDA graph: a host function that computes it again at each replay."""

from __future__ import annotations

import ctypes
import functools
from typing import Any, Sequence

import torch
from torch import Tensor

from cuwhy.compat.dynamo import untraced
from cuwhy.compat.tensors import without_torch_function
from cuwhy.native import core
from cuwhy.native.facts import Fact, fact
from cuwhy.ops import errors, memory
from cuwhy.ops.call import Observer, OpCall, map_tensors, tensors_in
from cuwhy.ops.executors import devices, generators
from cuwhy.ops.executors.cpu import HostOperator
from cuwhy.ops.executors.forecast import Forecast, Layout, conform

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


def can_capture(call: OpCall, forecast: Forecast) -> bool:
    tensors = tensors_in(list(call.arguments.values()))
    if any(t.layout is not torch.strided or t.is_nested or t.is_conj() or t.is_neg() for t in tensors):
        return False
    has_shape = not call.signature.tags & {"data_dependent_output", "dynamic_output_shape"}
    return has_shape or forecast.layouts is not None


def rehearse(host: HostOperator, call: OpCall, device: torch.device, forecast: Forecast) -> Any:
    """Makes the results, with meaningless values: no input has been computed yet."""
    if type(forecast.layouts) is Layout:
        shape, strides, dtype, _ = forecast.layouts
        return torch.empty_strided(shape, strides, dtype=dtype, device=device)
    originals: dict[int, tuple[Tensor, Tensor]] = {}

    def placeholder(tensor: Tensor) -> Tensor:
        # Index 0 and probability 1 are valid everywhere.
        copy = torch.full_like(tensor, int(tensor.is_floating_point()), device=memory.CPU, pin_memory=False)
        originals[id(copy)] = (copy, tensor)
        return copy

    def on_device(tensor: Tensor) -> Tensor:
        if id(tensor) in originals and host.schema.declared_written:
            return originals[id(tensor)][1]
        return memory.upload(tensor, device)[0]

    with generators.rehearsal():
        arguments = host.for_cpu(map_tensors(placeholder, call.arguments), device)
        result = conform(
            host.computation(call.arguments)(arguments, forecast), forecast.layouts, marks_cpu=False
        )
    for copy, original in originals.values():
        if copy.shape != original.shape:
            original.resize_(copy.shape)
    return map_tensors(on_device, result)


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


def stream_for(host: HostOperator, call: OpCall) -> Any:
    """PyTorch copies between two GPUs in the source's stream."""
    source: Any = None if host.launches else call.arguments["src"]
    return torch.cuda.current_stream(
        source.device if getattr(source, "is_cuda", False) else devices.device_of(call)
    )


def replayer(
    host: HostOperator, observers: Sequence[Observer], call: OpCall, result: Any, forecast: Forecast
) -> Any:
    """It holds no tensor of the device's."""
    schema, device, stack = host.schema, devices.device_of(call), core.stack()
    gpu = stream_for(host, call).device.index
    frozen, computation = map_tensors(freeze, call.arguments), host.computation(call.arguments)
    outputs = [] if schema.declared_written else [Place(tensor) for tensor in tensors_in(result)]

    def compute() -> None:
        on_host = {
            name: map_tensors(
                functools.partial(Place.view, operator=schema.name, writes=name in schema.written),
                value,
                Place,
            )
            for name, value in frozen.items()
        }
        for observe in observers:
            observe(OpCall(schema, on_host, None, stack))
        for output, value in zip(outputs, tensors_in(computation(host.for_cpu(on_host, device), forecast))):
            output.view(schema.name, writes=True).copy_(value)

    @untraced
    def replay(_: Any) -> None:
        host.count()
        try:
            with without_torch_function(), torch.no_grad(), torch.autocast("cpu", enabled=False):
                compute()
        except Exception as error:
            code = getattr(error, "error_code", None)
            if code is None:
                core.log_unchecked(schema.name, fact("graph.replay-failed", error=str(error)))
            core.raise_fault(gpu, code or errors.NOT_SUPPORTED)

    return HostFunction(replay)


def capture(host: HostOperator, observers: Sequence[Observer], call: OpCall) -> Any:
    """The observers see each replay, when the values are there."""
    device = devices.device_of(call)
    forecast = host.forecast(call, device)
    if forecast.waits:
        # The capture refuses that, as it would on a GPU.
        torch.cuda.current_stream(device).synchronize()
    if not can_capture(call, forecast):
        raise refuse(host.schema.name, fact("graph.cannot-capture"))
    result = rehearse(host, call, device, forecast)
    for output in tensors_in([result, [call.arguments.get(each) for each in host.schema.written]]):
        memory.note_written(output)
    if not _host_functions:
        finish_replays_at_once()
    _host_functions.append(replayer(host, observers, call, result, forecast))
    stream = stream_for(host, call)
    if (
        ctypes.CDLL(None).cudaLaunchHostFunc(ctypes.c_void_p(stream.cuda_stream), _host_functions[-1], None)
        != 0
    ):
        raise refuse(host.schema.name, fact("graph.cannot-capture"))
    return result
