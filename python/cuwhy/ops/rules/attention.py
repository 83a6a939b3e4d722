"""Fused attention, whose kernels load 16 bytes at a time."""

from __future__ import annotations

from torch import Tensor

from cuwhy.native.facts import fact
from cuwhy.ops import errors
from cuwhy.ops.rules.requirement import Requirement, Requirements, with_advice
from cuwhy.ops.rules.table import required_by

VECTOR_BYTES = 16


def aligned_rows(argument: str, tensor: Tensor) -> Requirements:
    if tensor.numel() == 0 or tensor.dim() == 0:
        return []
    size = tensor.element_size()
    steps = [stride for length, stride in zip(tensor.shape[:-1], tensor.stride()) if length > 1]
    if not any(each * size % VECTOR_BYTES for each in (tensor.storage_offset(), *steps)):
        return []
    value = fact("rows.placed", offset=tensor.storage_offset(), strides=tensor.stride())
    expected = fact("rows.aligned", count=VECTOR_BYTES // size)
    requirement = Requirement("bad-layout", fact("rows.misaligned"), argument, tensor, expected, value=value)
    requirement.on_gpu, requirement.code = errors.MISALIGNED, "misaligned"
    return with_advice([requirement], fact("advice.fresh-copy"))


@required_by("_scaled_dot_product_flash_attention", is_recorded=False)
def flash_inputs(query: Tensor, key: Tensor, value: Tensor) -> Requirements:
    # PyTorch refuses other widths.
    if query.dim() != 4 or query.shape[3] % 8:
        return []
    return aligned_rows("query", query) + aligned_rows("key", key) + aligned_rows("value", value)


@required_by("_scaled_dot_product_efficient_attention", is_recorded=False)
def efficient_bias(attn_bias: Tensor | None) -> Requirements:
    """PyTorch checks the other tensors, and this one's strides."""
    is_misplaced = (
        attn_bias is not None and attn_bias.storage_offset() * attn_bias.element_size() % VECTOR_BYTES
    )
    return aligned_rows("attn_mask", attn_bias) if is_misplaced else []
