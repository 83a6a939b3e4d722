"""A host operator in a CUDA graph: a host function that computes it again at each replay."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops import memory
from cuwhy.ops.call import Observer, OpCall, map_tensors, tensors_in
from cuwhy.ops.executors import devices, generators
from cuwhy.ops.executors.cpu import HostOperator
from cuwhy.ops.executors.forecast import Forecast, Layout, conform
from cuwhy.ops.executors.host_functions import Place, add_to_graph, freeze, refuse, thaw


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


def stream_for(host: HostOperator, call: OpCall) -> Any:
    """PyTorch copies between two GPUs in the source's stream."""
    source: Any = None if host.launches else call.arguments["src"]
    return torch.cuda.current_stream(
        source.device if getattr(source, "is_cuda", False) else devices.device_of(call)
    )


def replayer(
    host: HostOperator, observers: Sequence[Observer], call: OpCall, result: Any, forecast: Forecast
) -> Callable[[], None]:
    """It holds no tensor of the device's."""
    schema, device, stack = host.schema, devices.device_of(call), core.stack()
    frozen, computation = map_tensors(freeze, call.arguments), host.computation(call.arguments)
    given = set(map(id, tensors_in(list(call.arguments.values()))))
    outputs = [None if id(tensor) in given else Place(tensor) for tensor in tensors_in(result)]

    def replay() -> None:
        host.count()
        on_host = {name: thaw(value, schema.name, name in schema.written) for name, value in frozen.items()}
        for observe in observers:
            observe(OpCall(schema, on_host, None, stack))
        for output, value in zip(outputs, tensors_in(computation(host.for_cpu(on_host, device), forecast))):
            if output is not None:
                output.view(schema.name, writes=True).copy_(value)

    return replay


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
    add_to_graph(host.schema.name, stream_for(host, call), replayer(host, observers, call, result, forecast))
    return result
