"""What NCCL refuses, and Gloo in its place would accept."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Iterable

import torch
import torch.distributed as dist
from torch import Tensor

from cuwhy.boot import hooks
from cuwhy.native import core
from cuwhy.native.facts import Fact, fact
from cuwhy.ops import errors, memory
from cuwhy.ops.call import tensors_in

LACKING_TYPES = {getattr(torch, name, None) for name in ("int16", "uint16", "uint32", "uint64")}
# The arguments that go to NCCL as they are. PyTorch copies the others to a buffer of its own.
USED_IN_PLACE = {
    **dict.fromkeys(["broadcast_", "allreduce_", "reduce_"], ("tensors",)),
    "allgather_": ("input_tensors",),
    "reduce_scatter_": ("output_tensors",),
    "_allgather_base_": ("output_tensor", "input_tensor"),
    "alltoall_base_": ("output", "input"),
}
# Earlier releases, and `all_to_all_single` in some later ones, take a dense tensor in any order.
REFUSES_PERMUTED = torch.__version__ >= "2.3"


def refuse(operator: str, error: Exception, cause_id: str, cause: Fact, remedy: Fact) -> Exception:
    """PyTorch refuses these before NCCL starts, so a program may try and go on."""
    finding = {
        "code": "bad-argument",
        "message": fact("nccl.refuses", operator=operator.strip("_")),
        "causes": [{"id": cause_id, "confidence": "proved", "message": cause}],
        "help": [remedy],
    }
    errors.log_refusal(finding, error)
    return error


def is_laid_out(operator: str, tensor: Tensor) -> bool:
    if not REFUSES_PERMUTED or operator == "alltoall_base_":
        return memory.is_dense(tensor)
    formats = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    return any(tensor.is_contiguous(memory_format=each) for each in formats)


def check_arguments(operator: str, arguments: dict[str, Any]) -> None:
    for tensor in tensors_in([arguments[name] for name in USED_IN_PLACE.get(operator, ())]):
        if tensor.layout is torch.strided and not is_laid_out(operator, tensor):
            cause = fact("nccl.strided", tensor=memory.describe(tensor), strides=tensor.stride())
            remedy = fact("nccl.make-contiguous")
            raise refuse(operator, ValueError("Tensors must be contiguous"), "bad-layout", cause, remedy)
    reduction = arguments.get("reduce_op")
    # PyTorch's rewritten backend is not known to refuse types that it only moves.
    if reduction is not None or not hasattr(dist.distributed_c10d, "ProcessGroupNCCL2"):
        for tensor in tensors_in(list(arguments.values())):
            if tensor.dtype in LACKING_TYPES:
                error: Exception = TypeError(
                    f"Input tensor data type is not supported for NCCL process group: {tensor.dtype}"
                )
                cause = fact("nccl.no-type", tensor=memory.describe(tensor))
                raise refuse(operator, error, "bad-layout", cause, fact("nccl.convert"))
    kind = "" if reduction is None else dist.ReduceOp.RedOpType(reduction.op()).name
    if kind in ("BAND", "BOR", "BXOR"):
        remedy = fact("nccl.use-min-max")
        error = ValueError(f"Cannot use ReduceOp.{kind} with NCCL")
        raise refuse(operator, error, "distributed-setup", fact("nccl.no-reduction", kind=kind), remedy)


def identity_of(device: torch.device) -> str:
    """The same in all processes that share the GPU, whatever CUDA_VISIBLE_DEVICES calls it."""
    bus = ctypes.create_string_buffer(32)
    ctypes.CDLL(None).cudaDeviceGetPCIBusId(bus, len(bus), device.index)
    # Each run has virtual GPUs of its own.
    host = os.environ.get("NCCL_HOSTID") or os.uname().nodename
    return f"{host} {hooks.SESSION} {bus.value.decode()}"


def publish_gpu(store: Any, rank: int, device: torch.device) -> None:
    store.set(f"cuwhy/gpu/{rank}", identity_of(device))


def check_own_gpu(store: Any, rank: int, peers: Iterable[int], device: torch.device) -> set[int]:
    """Returns the peers that have published their GPU."""
    known = {peer for peer in peers if store.check([f"cuwhy/gpu/{peer}"])}
    for peer in sorted(known):
        if store.get(f"cuwhy/gpu/{peer}").decode() == identity_of(device):
            raise refuse_shared_gpu(sorted((rank, peer)), device)
    return known


def refuse_shared_gpu(ranks: list[int], device: torch.device) -> Exception:
    both = f"rank {ranks[0]} and rank {ranks[1]}"
    remedies = [fact("nccl.set-device")]
    if torch.cuda.device_count() == 1:
        remedies.append(fact("nccl.more-gpus"))
    cause = fact("nccl.same-gpu", first=ranks[0], second=ranks[1], device=str(device))
    core.log_finding(
        {
            "code": "bad-argument",
            "message": fact("nccl.shared-gpu"),
            "causes": [{"id": "distributed-setup", "confidence": "proved", "message": cause}],
            "help": remedies,
        }
    )
    text = f"NCCL error: invalid usage\nDuplicate GPU detected : {both} both on CUDA device {device.index}"
    return getattr(dist, "DistBackendError", RuntimeError)(text)
