"""Tells the recorder what the functions that take labels or ids require of them.

Only shapes are read, so the host never waits. After a fault, preconditions.py tests the batch against that.
"""

from __future__ import annotations

import functools
import json
import os
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.compat.dynamo import untraced
from cuwhy.native import recorder

# From a call's arguments: the tensor at stake, a rule's name, its limit, and the label that it ignores.
Requirement = Callable[..., tuple]


def class_labels(
    scores: Tensor, target: Tensor, weight: Any = None, reduction: Any = 1, ignore_index: int = -100, *_: Any
) -> tuple:
    is_labels = not target.is_floating_point()
    return target, "labels" if is_labels else None, scores.shape[min(1, scores.dim() - 1)], ignore_index


def table_rows(weight: Tensor, indices: Tensor, *_: Any) -> tuple:
    return indices, "rows", weight.shape[0], None


def binary_targets(scores: Tensor, target: Tensor, *_: Any) -> tuple:
    return target, "probabilities", 1, None


@functools.lru_cache(maxsize=1024)
def call_text(pid: int, function: str, rule: str, limit: int, ignored: int | None) -> int:
    return recorder.intern(
        json.dumps({"function": function, "rule": rule, "limit": limit, "ignored": ignored}).encode()
    )


def announcing(name: str, function: Callable[..., Any], requirement: Requirement) -> Callable[..., Any]:
    @untraced
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if type(args[0]) in (Tensor, torch.nn.Parameter) and args[0].is_cuda:
                values, rule, limit, ignored = requirement(*args, **kwargs)
                if rule is not None and not torch._C._get_tracing_state():
                    recorder.set_call(call_text(os.getpid(), name, rule, limit, ignored), values.numel())
        except Exception:
            # The function itself says what is wrong with its arguments.
            pass
        try:
            return function(*args, **kwargs)
        finally:
            recorder.set_call(0, 0)

    return functools.wraps(function)(call)


def install() -> None:
    functions: list[tuple[Any, str, Requirement]] = [
        (torch._C._nn, "cross_entropy_loss", class_labels),
        (torch._C._nn, "nll_loss_nd", class_labels),
        (torch._C._nn, "binary_cross_entropy", binary_targets),
        (torch, "embedding", table_rows),
        (torch, "embedding_bag", table_rows),
    ]
    for module, name, requirement in functions:
        if hasattr(module, name):
            wrapper = announcing(name, getattr(module, name), requirement)
            # TorchScript knows an operator by the identity of its function.
            torch.jit._builtins._register_builtin(wrapper, "aten::" + name)
            setattr(module, name, wrapper)
