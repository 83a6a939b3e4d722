"""nn.DataParallel calls NCCL without a process group. Here its tensors move by plain copies."""

from __future__ import annotations

import sys
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from cuwhy.compat.distributed import replace_broadcasts
from cuwhy.native.facts import fact

DIRECT_CALLS = ("all_reduce", "reduce", "broadcast", "all_gather", "reduce_scatter", "init_rank", "unique_id")


def broadcast(tensor: Tensor, devices: Sequence[int]) -> list[Tensor]:
    return [tensor.to(torch.device("cuda", device)) for device in devices]


def broadcast_out(tensor: Tensor, outputs: Sequence[Tensor]) -> list[Tensor]:
    return [output.copy_(tensor) for output in outputs]


def broadcast_coalesced(
    tensors: Sequence[Tensor], devices: Sequence[int], buffer_size: int
) -> list[list[Tensor]]:
    if any(tensor.get_device() != devices[0] for tensor in tensors):
        raise RuntimeError(f"All tensors must be on devices[0]: {devices[0]}")
    copies = [
        [tensor.detach().to(torch.device("cuda", other), copy=True) for tensor in tensors]
        for other in devices[1:]
    ]
    return [list(tensors), *copies]


def refusal(name: str) -> Callable[..., Any]:
    def refuse(*args: Any, **kwargs: Any) -> Any:
        from cuwhy.native import core
        from cuwhy.ops import errors

        reason = fact("nccl.called-directly")
        core.log_unchecked(name, reason, fact("nccl.use-groups"))
        raise errors.cuda_error(errors.NOT_SUPPORTED, fact("unchecked.because", name=name, reason=reason))

    return refuse


def install() -> None:
    nccl: Any = sys.modules["torch.cuda.nccl"]
    nccl.is_available = lambda tensors: False
    for name in DIRECT_CALLS:
        setattr(nccl, name, refusal(f"torch.cuda.nccl.{name}"))
    replace_broadcasts(broadcast, broadcast_out, broadcast_coalesced)
