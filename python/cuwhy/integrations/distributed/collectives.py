"""The CUDA kernels of PyTorch's `c10d` operators, through which DDP, FSDP and torch.distributed all go.

Names and leading parameters are the operators' own. The rest are options that change no result.
"""

from __future__ import annotations

import functools
from importlib import import_module
from typing import Any, Callable, List

import torch
from torch import Tensor

from cuwhy.boot import hooks
from cuwhy.compat import dispatcher
from cuwhy.compat.distributed import backend_of, replace_coalescing, work_from_future
from cuwhy.compat.dynamo import untraced
from cuwhy.compat.tensors import without_torch_function
from cuwhy.integrations.distributed import cleanup
from cuwhy.integrations.distributed.channel import NOTHING, Channel, bytes_of, fill
from cuwhy.integrations.distributed.communicator import communicators, count_polls_as_waits
from cuwhy.native.facts import fact
from cuwhy.ops import memory
from cuwhy.ops.call import map_tensors, tensors_in
from cuwhy.ops.executors import host_functions

Tensors = List[Tensor]
Collective = Callable[..., Any]

# Each takes a Channel in the place of the group. It returns its outputs, or the work that is still under way.
OPERATORS: dict[str, Collective] = {}


def operator(*names: str) -> Callable[[Collective], Collective]:
    def add(function: Collective) -> Collective:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return add


@operator("broadcast_")
def broadcast(tensors: Tensors, channel: Channel, root: int, *_: Any) -> Tensors:
    for view in map(channel.target, tensors):
        data = bytes_of(view)
        channel.backend.broadcast(data, root).wait()
        if channel.rank != root:
            fill(view, data)
    return tensors


@operator("allreduce_", "allreduce_coalesced_")
def all_reduce(tensors: Tensors, channel: Channel, operation: Any, *_: Any) -> Tensors:
    return reduce(tensors, channel, operation, channel.rank)


@operator("reduce_")
def reduce(tensors: Tensors, channel: Channel, operation: Any, root: int, *_: Any) -> Tensors:
    for view in map(channel.target, tensors):
        result = channel.reduced(view, operation)
        if channel.rank == root:
            view.copy_(result)
    return tensors


@operator("reduce_scatter_")
def reduce_scatter(
    outputs: Tensors, inputs: list[Tensors], channel: Channel, operation: Any, *_: Any
) -> Tensors:
    for output, parts in zip(outputs, inputs):
        results = [channel.reduced(channel.source(part), operation) for part in parts]
        channel.target(output).copy_(results[channel.rank].view(output.shape))
    return outputs


@operator("_reduce_scatter_base_")
def reduce_scatter_tensor(output: Tensor, whole: Tensor, channel: Channel, operation: Any, *_: Any) -> Tensor:
    shares = channel.shares(channel.reduced(channel.source(whole), operation), output)
    channel.target(output).copy_(shares[channel.rank].view(output.shape))
    return output


@operator("reduce_scatter_tensor_coalesced_")
def reduce_scatter_tensors(outputs: Tensors, inputs: Tensors, *rest: Any) -> Tensors:
    return [reduce_scatter_tensor(output, whole, *rest) for output, whole in zip(outputs, inputs)]


@operator("allgather_")
def all_gather(outputs: list[Tensors], inputs: Tensors, channel: Channel, *_: Any) -> list[Tensors]:
    for parts, own in zip(outputs, inputs):
        channel.exchange([channel.source(own)] * channel.size, list(map(channel.target, parts)))
    return outputs


@operator("allgather_coalesced_")
def all_gather_by_rank(outputs: list[Tensors], inputs: Tensors, channel: Channel, *_: Any) -> list[Tensors]:
    all_gather([list(parts) for parts in zip(*outputs)], inputs, channel)
    return outputs


@operator("_allgather_base_")
def all_gather_tensor(output: Tensor, own: Tensor, channel: Channel, *_: Any) -> Tensor:
    channel.exchange([channel.source(own)] * channel.size, channel.shares(channel.target(output), own))
    return output


@operator("allgather_into_tensor_coalesced_")
def all_gather_tensors(outputs: Tensors, inputs: Tensors, channel: Channel, *_: Any) -> Tensors:
    return [all_gather_tensor(output, own, channel) for output, own in zip(outputs, inputs)]


@operator("gather_")
def gather(outputs: list[Tensors], inputs: Tensors, channel: Channel, root: int, *_: Any) -> list[Tensors]:
    parts = list(map(channel.target, outputs[0])) if channel.rank == root else [NOTHING] * channel.size
    channel.exchange(channel.only_for(root, channel.source(inputs[0])), parts)
    return outputs


@operator("gather_into_tensor_")
def gather_tensor(output: Tensor, own: Tensor, channel: Channel, root: int, *_: Any) -> Tensor:
    parts = channel.shares(channel.target(output), own) if channel.rank == root else [NOTHING] * channel.size
    channel.exchange(channel.only_for(root, channel.source(own)), parts)
    return output


@operator("scatter_")
def scatter(outputs: Tensors, inputs: list[Tensors], channel: Channel, root: int, *_: Any) -> Tensors:
    parts = list(map(channel.source, inputs[0])) if channel.rank == root else [NOTHING] * channel.size
    channel.exchange(parts, channel.only_for(root, channel.target(outputs[0])))
    return outputs


@operator("alltoall_")
def all_to_all(outputs: Tensors, inputs: Tensors, channel: Channel, *_: Any) -> Tensors:
    channel.exchange(list(map(channel.source, inputs)), list(map(channel.target, outputs)))
    return outputs


@operator("alltoall_base_")
def all_to_all_tensor(
    output: Tensor, whole: Tensor, channel: Channel, received: list[int], sent: list[int], *_: Any
) -> Tensor:
    def parts(view: Tensor, rows: list[int]) -> Any:
        return view.split_with_sizes(rows or [len(view) // channel.size] * channel.size)

    channel.exchange(parts(channel.source(whole), sent), parts(channel.target(output), received))
    return output


# These do not wait: two ranks may each start a send and then receive.
POINT_TO_POINT = ("send", "recv_", "recv_any_source_")


@operator("send")
def send(tensors: Tensors, channel: Channel, peer: int, tag: int) -> Any:
    return channel.backend.send([bytes_of(channel.source(tensors[0])).clone()], peer, tag)


def receiving(tensor: Tensor, channel: Channel) -> Tensors:
    view = channel.target(tensor)
    # Gloo holds the view until the data has come, and the view must hold the device's memory.
    view.owner = tensor
    return [view]


@operator("recv_")
def receive(tensors: Tensors, channel: Channel, peer: int, tag: int) -> Any:
    return channel.backend.recv(receiving(tensors[0], channel), peer, tag)


@operator("recv_any_source_")
def receive_from_any(tensors: Tensors, channel: Channel, tag: int) -> Any:
    return channel.backend.recv_anysource(receiving(tensors[0], channel), tag)


def finished_work(outputs: Any, device: torch.device | None = None) -> Any:
    """Waiting for it orders a stream behind the device's current one."""
    future: Any = torch.futures.Future(devices=None if device is None else [device])
    future.set_result([outputs] if isinstance(outputs, Tensor) else outputs)
    return work_from_future(future)


# The transfers that were started in each group's open coalescing block.
_open_blocks: dict[Any, list[Any]] = {}


def start_coalescing(group: Any, device: torch.device) -> None:
    _open_blocks[backend_of(group, device)] = []


def end_coalescing(group: Any, device: torch.device) -> Any:
    for work in _open_blocks.pop(backend_of(group, device)):
        work.wait()
    return finished_work([])


def kernel(name: str, collective: Collective) -> Collective:
    schema = dispatcher.schema_of(getattr(torch.ops.c10d, name).default)
    parameters = [argument.name for argument in schema.arguments]
    group_at = parameters.index("process_group")
    if hooks.IS_SCAN:
        collective = import_module("cuwhy.scan.exchanges").skipping(
            collective, group_at, name in POINT_TO_POINT
        )

    def run_collective(channel: Channel, args: Any, device: torch.device, in_own_stream: bool = False) -> Any:
        result = collective(*args[:group_at], channel, *args[group_at + 1 :])
        channel.note_work(device, in_own_stream)
        if not isinstance(result, torch.distributed.Work):
            work = finished_work(result, device)
        elif channel.backend in _open_blocks:
            # Gloo's work can be waited for only once, and the end of the block does that.
            _open_blocks[channel.backend].append(result)
            work = finished_work([])
        else:
            work = result
        return work.boxed() if len(schema.returns) == 1 else (result, work.boxed())

    def capture(args: Any, device: torch.device) -> Any:
        # A replay would have to wait for each, and two ranks may both start with a receive.
        if name in POINT_TO_POINT:
            raise host_functions.refuse(schema.name, fact("graph.cannot-capture"))
        frozen = map_tensors(host_functions.freeze, args)

        def replay() -> None:
            views = host_functions.thaw(frozen, schema.name)
            collective(*views[:group_at], Channel(schema.name, views[group_at]), *views[group_at + 1 :])

        host_functions.add_to_graph(schema.name, torch.cuda.current_stream(device), replay)
        for output in tensors_in(args[0]):
            memory.note_written(output)
        work = finished_work(args[0]).boxed()
        return work if len(schema.returns) == 1 else (args[0], work)

    @untraced
    def run(*args: Any) -> Any:
        cleanup.refuse_while_handling_fault()
        # The program's own modes and subclasses have seen this call already.
        with without_torch_function():
            channel = Channel(schema.name, args[group_at])
            arguments = dict(zip(parameters, args))
            device = next(tensor.device for tensor in tensors_in(args) if tensor.is_cuda)
            nccl = communicators.get(channel.backend)
            if nccl is None:
                return run_collective(channel, args, device)
            nccl.check(name, arguments, device)
            if torch.cuda.is_current_stream_capturing():
                return capture(args, device)
            # The dispatcher leaves out an `async_op` that has its default, true.
            is_asynchronous = arguments.get("async_op", "async_op" in parameters)
            in_own_stream = is_asynchronous and channel.backend not in _open_blocks
            with nccl.in_stream(device, in_own_stream):
                return run_collective(channel, args, device, in_own_stream)

    return run


@functools.lru_cache(maxsize=None)
def install() -> None:
    # Without `boxed`, Python cannot answer for these operators, and Gloo's own CUDA code does.
    if not hasattr(torch.distributed.Work, "boxed"):
        return
    count_polls_as_waits()
    replace_coalescing(start_coalescing, end_coalescing)
    with dispatcher.registrar("c10d") as register:
        for name, collective in OPERATORS.items():
            if hasattr(torch.ops.c10d, name):
                register("c10d::" + name, "CUDA", kernel(name, collective))
