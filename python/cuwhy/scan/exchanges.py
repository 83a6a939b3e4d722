"""Collectives in a scan. What the ranks exchange is trusted no more than the least trusted rank's share."""

from __future__ import annotations

from typing import Any, Callable

import torch
import torch.distributed as dist
from torch import Tensor

from cuwhy.ops.call import tensors_in
from cuwhy.scan import guessing, knowledge
from cuwhy.scan.knowledge import FRESH, GUESSED, KNOWN, UNKNOWN

# Losses and counts are fewer, and all ranks must see the same ones.
MOST_GUESSED = 1 << 14


def skipping(collective: Callable[..., Any], group_at: int, is_pairwise: bool) -> Callable[..., Any]:
    def exchange(*args: Any) -> Any:
        tensors = [each for each in tensors_in(args) if each.is_cuda]
        levels = [level for level in map(knowledge.of, tensors) if level != FRESH]
        level, size = max([KNOWN, *levels]), max([0, *map(Tensor.numel, tensors)])
        if is_pairwise:
            # A pipeline's stages send each other activations.
            level = GUESSED if any(map(Tensor.is_floating_point, tensors)) else level
        else:
            agreed = torch.tensor([level, size], device="cpu")
            args[group_at].backend.allreduce(agreed, dist.ReduceOp.MAX).wait()
            level, size = agreed.tolist()
            if level > GUESSED and size > MOST_GUESSED:
                for output in tensors_in(args[0]):
                    knowledge.note(output, UNKNOWN)
                return args[0]
        for tensor in tensors:
            guessing.fill(tensor)
        for output in tensors_in(args[0]):
            knowledge.note(output, min(level, GUESSED))
        return collective(*args)

    return exchange
