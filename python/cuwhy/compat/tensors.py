"""Tensors and modules, past the program's subclasses and modes."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

import torch
from torch import Tensor

from cuwhy.compat.names import optional

WRITABLE = 0x200  # PyBUF_WRITE
# The function of nn.Module whose frame a running module has.
MODULE_CALL = "_call_impl"

without_torch_function = optional("torch._C:DisableTorchFunction", contextlib.nullcontext)
_make_subclass = optional(
    "torch:Tensor._make_subclass", lambda kind, tensor: Tensor.as_subclass(tensor, kind)
)


def as_plain_tensor(tensor: Tensor) -> Tensor:
    return _make_subclass(Tensor, tensor)


def module_members(attributes: dict[str, Any]) -> dict[str, Any]:
    return {**attributes.get("_parameters", {}), **attributes.get("_buffers", {}), **attributes}


def storage_through_buffer(address: int, device: torch.device, size: int) -> Any:
    """For PyTorch 2.0, which cannot make a storage from an address."""
    if size == 0:
        return torch.frombuffer(bytearray(1), dtype=torch.uint8).untyped_storage()
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)
    buffer = prototype(("PyMemoryView_FromMemory", ctypes.pythonapi))(address, size, WRITABLE)
    return torch.frombuffer(buffer, dtype=torch.uint8).untyped_storage()


storage_at = optional("torch._C:_construct_storage_from_data_pointer", storage_through_buffer)
fused_attention_on_cpu = optional("torch:_scaled_dot_product_flash_attention_for_cpu")
share_storage = optional(
    "torch._C:_is_alias_of",
    lambda one, other: one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr(),
)
