"""CUDA's rules for types, where they differ from the CPU's."""

from __future__ import annotations

from typing import Any, Callable, Dict

import torch
from torch import Tensor

from cuwhy.ops.executors.devices import tensors_in
from cuwhy.ops.schema import Schema

Compute = Callable[[Dict[str, Any]], Any]

WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}
TYPE_NAMES = {
    torch.bool: "Bool",
    torch.uint8: "Byte",
    torch.int8: "Char",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
}

PRODUCTS = {
    *("mm", "addmm", "_addmm_activation", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "vdot"),
    *("convolution", "_convolution", "convolution_backward"),
}
# The CPU has these for integers, and CUDA does not.
NO_INTEGERS = {
    *PRODUCTS,
    *("avg_pool2d", "avg_pool3d", "max_pool2d_with_indices", "max_pool3d_with_indices"),
    *("_slow_conv2d_forward", "slow_conv_transpose2d", "slow_conv_dilated2d", "slow_conv_dilated3d"),
    "native_dropout_backward",
}
# CUDA computes these in float32 from half inputs. The CPU does so slowly, or not at all.
COMPUTED_WIDE = {*PRODUCTS, "_fft_r2c", "_fft_c2r", "_fft_c2c", "sparse_sampled_addmm"}
# Neither side has half kernels for these.
NO_HALVES = ("linalg_", "_linalg_", "cholesky", "_cholesky", "geqrf", "ormqr", "triangular_solve")
INTEGER_DIVISIONS = {"div", "floor_divide", "remainder", "fmod"}


def with_cuda_types(schema: Schema, compute: Compute) -> Compute:
    name = schema.base_name
    takes_numbers = torch._C._should_allow_numbers_as_tensors(schema.short_name)
    may_widen = not name.startswith(NO_HALVES)

    def compute_as_cuda(arguments: dict[str, Any]) -> Any:
        if not takes_numbers:
            wrap_numbers(schema, arguments)
        if name in NO_INTEGERS:
            refuse_integers(schema, arguments)
        elif name in INTEGER_DIVISIONS:
            avoid_division_traps(schema, arguments)
        if (
            name in COMPUTED_WIDE
            and len(narrow_types(schema, arguments)) == 1
            and is_uniform(schema, arguments)
        ):
            return compute_wide(schema, compute, arguments)
        try:
            return compute(arguments)
        except RuntimeError as error:
            if not (may_widen and lacks_half_kernel(error) and narrow_types(schema, arguments)):
                raise
        return compute_wide(schema, compute, arguments)

    return compute_as_cuda


def lacks_half_kernel(error: RuntimeError) -> bool:
    return any(f"not implemented for '{name}'" in str(error) for name in ("Half", "BFloat16", "ComplexHalf"))


def wrap_numbers(schema: Schema, arguments: dict[str, Any]) -> None:
    """The dispatcher turns a wrapped number back into a Python one, which few operators take for a tensor."""
    for name in schema.tensors:
        number = arguments.get(name)
        if isinstance(number, (int, float, complex)):
            others = [
                tensor for other, tensor in tensors_in(schema, arguments) if other not in schema.outputs
            ]
            dtype = torch.result_type(others[-1], number) if others else None
            arguments[name] = torch.as_tensor(number, device="cpu", dtype=exact_type(number)).to(dtype)


def exact_type(number: complex) -> torch.dtype | None:
    return {float: torch.float64, complex: torch.complex128}.get(type(number))


def refuse_integers(schema: Schema, arguments: dict[str, Any]) -> None:
    tensors = [tensor for _, tensor in tensors_in(schema, arguments)]
    if all(tensor.dtype in TYPE_NAMES and tensor.numel() > 0 for tensor in tensors):
        raise NotImplementedError(
            f"\"{schema.base_name}_cuda\" not implemented for '{TYPE_NAMES[tensors[0].dtype]}'"
        )


def avoid_division_traps(schema: Schema, arguments: dict[str, Any]) -> None:
    """The CPU raises an error for a divisor of 0, and is killed by the least integer over -1.

    A GPU gives some value and goes on, and programs mask that value out.
    """
    if schema.base_name == "div" and arguments.get("rounding_mode") is None:
        return
    dividend, divisor = arguments.get("self"), arguments.get("other")
    if "other" not in schema.tensors or not (isinstance(divisor, Tensor) or divisor in (0, -1)):
        return
    dtype = torch.result_type(dividend, divisor)
    if dtype not in TYPE_NAMES or dtype is torch.bool:
        return
    divisor = torch.as_tensor(divisor, device="cpu").to(dtype)
    if (divisor <= 0).any():
        overflows = (divisor == -1) & (dividend == torch.iinfo(dtype).min)
        arguments["other"] = torch.where((divisor == 0) | overflows, torch.ones_like(divisor), divisor)


def narrow_types(schema: Schema, arguments: dict[str, Any]) -> list[torch.dtype]:
    return list(
        dict.fromkeys(tensor.dtype for _, tensor in tensors_in(schema, arguments) if tensor.dtype in WIDER)
    )


def is_uniform(schema: Schema, arguments: dict[str, Any]) -> bool:
    """Widening must not hide the error that a mix of half and float32 gives."""
    return all(tensor.dtype in WIDER for _, tensor in tensors_in(schema, arguments))


def compute_wide(schema: Schema, compute: Compute, arguments: dict[str, Any]) -> Any:
    is_bfloat = narrow_types(schema, arguments)[0] is torch.bfloat16
    narrower = (
        {torch.float32: torch.bfloat16} if is_bfloat else {WIDER[t]: t for t in (torch.half, torch.chalf)}
    )
    if "out_dtype" in arguments:
        narrower = {torch.float32: arguments["out_dtype"]}
    written: dict[int, tuple[Tensor, Tensor]] = {}

    def widen(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [widen(name, item) for item in value]
        if not isinstance(value, Tensor):
            return value
        wide = value.to(WIDER.get(value.dtype, value.dtype))
        if name in schema.written:
            written[id(wide)] = (wide, value)
        return wide

    def narrow(value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return (list if isinstance(value, list) else tuple)(map(narrow, value))
        if not isinstance(value, Tensor):
            return value
        return (
            written[id(value)][1]
            if id(value) in written
            else value.to(narrower.get(value.dtype, value.dtype))
        )

    result = compute({name: widen(name, value) for name, value in arguments.items()})
    for wide, original in written.values():
        if wide is not original:
            (original if original.shape == wide.shape else original.resize_(wide.shape)).copy_(wide)
    return narrow(result)
