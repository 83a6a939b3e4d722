"""Where a call's tensors are."""

from __future__ import annotations

import torch

from cuwhy.ops import errors
from cuwhy.ops.call import OpCall


def device_of(call: OpCall) -> torch.device:
    """Where the results belong."""
    for _, tensor in call.signature.tensors_in(call.arguments):
        if tensor.is_cuda:
            return tensor.device
    index = torch.device(call.arguments.get("device") or "cuda").index
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


def elsewhere(call: OpCall, device: torch.device) -> list[tuple[str, torch.Tensor]]:
    """Scalars come last, since many kernels take those from the CPU."""
    odd = [each for each in call.signature.tensors_in(call.arguments) if each[1].device != device]
    return sorted(odd, key=lambda each: each[1].dim() == 0)


def require_one_device(call: OpCall, device: torch.device) -> None:
    """For an operator of a closed library, which no dry call can ask."""
    for name, tensor in elsewhere(call, device):
        if tensor.is_cuda or tensor.dim() > 0:
            error = RuntimeError(
                f"{errors.MIXED_DEVICES[0]}, but found at least two devices, {device} and {tensor.device}! "
                f"(when checking argument for argument {name} in method {call.signature.short_name})"
            )
            errors.log_wrong_device(call.signature.short_name, name, tensor.device, device, error)
            raise error
