"""The few exchanges that all of NCCL's collectives can be made of, on checked views of device memory.

Gloo's own collectives differ from NCCL's in the shapes, types and reductions that they take.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
import torch.distributed as dist
from torch import Tensor

from cuwhy.compat.distributed import backend_of
from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops import errors
from cuwhy.ops.executors import work
from cuwhy.ops.memory import Views

NOTHING = torch.empty(0, dtype=torch.uint8, device="cpu")


def bytes_of(view: Tensor) -> Tensor:
    return view.contiguous().view(-1).view(torch.uint8) if view.numel() else NOTHING


def fill(view: Tensor, data: Tensor) -> None:
    if view.numel():
        # A copy first, since bytes in the middle of a buffer may not be aligned for the type.
        view.copy_(data.clone().view(view.dtype).view(view.shape))


class Channel:
    """One collective call on one group. Except where it says otherwise, a method returns when it is done.

    In a graph's replay, the tensors are views on the host already.
    """

    def __init__(self, name: str, boxed_group: Any) -> None:
        self._name = name
        self._views = Views(name)
        self.backend = backend_of(dist.ProcessGroup.unbox(boxed_group), torch.device("cuda"))
        self.rank: int = self.backend.rank()
        self.size: int = self.backend.size()
        self._touched: list[tuple[Tensor, int]] = []

    def note_work(self, device: torch.device, in_own_stream: bool) -> None:
        """Gives the call its place in the current stream. PyTorch keeps its tensors until it is done."""
        words: list[int] = []
        for tensor, use in self._touched:
            work.describe(tensor, use, words)
            if in_own_stream:
                tensor.record_stream(torch.cuda.current_stream(device))
        work.send(self._name.partition("::")[2].strip("_").encode(), words, device, may_write_nan=False)

    def source(self, tensor: Tensor) -> Tensor:
        self._touched.append((tensor, work.READ))
        return self._views.of(tensor) if tensor.is_cuda else tensor

    def target(self, tensor: Tensor) -> Tensor:
        self._touched.append((tensor, work.WRITE))
        return self._views.of(tensor, writes=True) if tensor.is_cuda else tensor

    def shares(self, view: Tensor, share: Tensor) -> list[Tensor]:
        """One part of the view for each rank, as large as `share`."""
        if view.dtype != share.dtype or view.numel() != self.size * share.numel():
            raise ValueError(
                f"{self._name} needs {self.size} x {share.numel()} elements of {share.dtype}, "
                f"but got {view.numel()} of {view.dtype}"
            )
        return list(view.view(self.size, share.numel()).unbind())

    def only_for(self, root: int, view: Tensor) -> list[Tensor]:
        return [view if rank == root else NOTHING for rank in range(self.size)]

    def exchange(self, sent: Sequence[Tensor], received: Sequence[Tensor]) -> None:
        """Rank i gets `sent[i]`, and `received[i]` is filled with what rank i sends here."""
        outgoing = [bytes_of(view) for view in sent]
        sizes = [view.numel() * view.element_size() for view in received]
        incoming = NOTHING.new_empty(sum(sizes))
        self.backend.alltoall_base(incoming, torch.cat(outgoing), sizes, list(map(len, outgoing))).wait()
        for view, data in zip(received, incoming.split(sizes)):
            fill(view, data)

    def reduced(self, view: Tensor, boxed_operation: Any) -> Tensor:
        """The reduction over all ranks, as a new tensor."""
        kinds = dist.ReduceOp.RedOpType
        kind = kinds(boxed_operation.op())
        result = view.clone(memory_format=torch.contiguous_format)
        if kind == kinds.PREMUL_SUM:
            result *= self._factor(boxed_operation)
        plain = kinds.SUM if kind in (kinds.AVG, kinds.PREMUL_SUM) else kind
        if view.dtype == torch.bool:
            result, plain = result.view(torch.uint8), kinds.MAX if plain == kinds.SUM else plain
        self.backend.allreduce(result, plain).wait()
        if kind == kinds.AVG:
            result.div_(self.size, rounding_mode=None if result.is_floating_point() else "trunc")
        return result.view(view.dtype)

    def _factor(self, boxed_operation: Any) -> Any:
        if not hasattr(dist.ReduceOp, "factor"):
            reason = fact("nccl.factor-unknown")
            core.log_unchecked(self._name, reason, fact("nccl.avoid-factor"))
            raise errors.cuda_error(errors.NOT_SUPPORTED, reason)
        factor = dist.ReduceOp.unbox(boxed_operation).factor
        return factor.cpu() if isinstance(factor, Tensor) else factor
