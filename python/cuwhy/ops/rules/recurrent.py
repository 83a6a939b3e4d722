"""What cuDNN asks of a whole RNN. Its operators only call others, so the modules are watched."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.compat import cudnn
from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops.call import tensors_in
from cuwhy.ops.rules.closed_libraries import LONGEST_AXIS, warn_of_cudnn


def data_and_steps(module: Any, sequence: Any) -> tuple[Tensor | None, int]:
    if isinstance(sequence, torch.nn.utils.rnn.PackedSequence):
        return sequence.data, len(sequence.batch_sizes)
    if type(sequence) in (Tensor, torch.nn.Parameter) and sequence.dim() in (2, 3):
        return sequence, sequence.shape[int(module.batch_first and sequence.dim() == 3)]
    return None, 0


def refuse_backward(*_: Any) -> None:
    raise RuntimeError("cudnn RNN backward can only be called in training mode")


def call_module(module: Any, *args: Any, **kwargs: Any) -> Any:
    data, steps = data_and_steps(module, args[0] if args else kwargs.get("input"))
    uses_cudnn = data is not None and data.numel() > 0 and cudnn.would_serve(data)
    if uses_cudnn:
        core.log_unchecked("cuDNN", fact("cudnn.off"), executed=True)
    # With cuDNN 9, PyTorch went over to the calls that have this limit.
    if uses_cudnn and steps > LONGEST_AXIS and cudnn.built_version() >= 90000:
        reason = fact("cudnn.steps", count=steps, most=LONGEST_AXIS)
        warn_of_cudnn(fact("cudnn.long-sequence"), reason, steps, fact("advice.split-sequence"))
    results = super(torch.nn.RNNBase, module).__call__(*args, **kwargs)
    if uses_cudnn and not module.training and has_stock_forward(module):
        for result in tensors_in(results):
            if result.grad_fn is not None:
                result.grad_fn.register_hook(refuse_backward)
    return results


def has_stock_forward(module: Any) -> bool:
    """A subclass's own may not reach cuDNN."""
    return any(type(module).forward is kind.forward for kind in (torch.nn.RNN, torch.nn.LSTM, torch.nn.GRU))


def install() -> None:
    # TorchScript compiles `forward`, so that stays as it is.
    torch.nn.RNNBase.__call__ = call_module
