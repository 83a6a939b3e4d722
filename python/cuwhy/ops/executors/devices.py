"""CUDA's rules on where an operator's tensors may be."""

from __future__ import annotations

from typing import Any

import torch

from cuwhy.ops import errors
from cuwhy.ops.schema import Schema

# Arguments that may be on the CPU whatever their size.
ALLOWED_ON_CPU = {
    "index": ("indices",),
    "_index_put_impl": ("indices",),
    "_ctc_loss": ("input_lengths", "target_lengths"),
    "_ctc_loss_backward": ("input_lengths", "target_lengths"),
    "bernoulli": ("p",),
    "_nested_tensor_from_mask": ("mask",),
    "_nested_tensor_from_mask_left_aligned": ("mask",),
    "_nested_from_padded": ("cpu_nested_shape_example",),
    "_fused_adam": ("state_steps",),
    "_fused_adamw": ("state_steps",),
    "_fused_adagrad": ("state_steps",),
}
READ_THROUGH_POINTERS = ("index", "indices", "target")


def tensors_in(schema: Schema, arguments: dict[str, Any]) -> list[tuple[str, torch.Tensor]]:
    found = []
    for name in schema.tensors:
        value = arguments.get(name)
        if isinstance(value, torch.Tensor):
            found.append((name, value))
        elif isinstance(value, (list, tuple)):
            found += [(name, item) for item in value if isinstance(item, torch.Tensor)]
    return found


def common_device(schema: Schema, arguments: dict[str, Any]) -> torch.device:
    """Where the results belong. Raises as PyTorch does if the tensors are on different devices."""
    tensors = tensors_in(schema, arguments)
    for _, tensor in tensors:
        if tensor.is_cuda:
            device = tensor.device
            break
    else:
        index = torch.device(arguments.get("device") or "cuda").index
        return torch.device("cuda", torch.cuda.current_device() if index is None else index)
    if len(tensors) == 1 or schema.base_name == "copy":
        return device
    for name, tensor in tensors:
        if tensor.device != device and not may_be_elsewhere(schema, name, tensor):
            raise errors.refuse_mixed_devices(schema.short_name, name, tensor.device, device)
    return device


def may_be_elsewhere(schema: Schema, name: str, tensor: torch.Tensor) -> bool:
    if schema.base_name in ("fill", "masked_fill", "index_fill", "_index_put_impl") and name.startswith(
        "value"
    ):
        # Their one value is read on the host.
        return tensor.dim() == 0
    if tensor.is_cuda:
        return False
    # Only elementwise kernels take a scalar by value.
    is_scalar = tensor.dim() == 0 and name not in schema.written and name not in READ_THROUGH_POINTERS
    return is_scalar or name in ALLOWED_ON_CPU.get(schema.base_name, ())
