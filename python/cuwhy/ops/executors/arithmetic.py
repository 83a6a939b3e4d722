"""Computes on the CPU what CUDA accepts, where the CPU lacks a type or stops at a value."""

from __future__ import annotations

from typing import Any, Callable, Dict, Iterator

import torch
from torch import Tensor

from cuwhy.ops.call import Arguments, map_tensors
from cuwhy.ops.executors.coverage import PRODUCTS
from cuwhy.ops.executors.forecast import Forecast, Layout
from cuwhy.ops.executors.implementations.table import find
from cuwhy.ops.schema import Schema

Compute = Callable[[Arguments], Any]
Widening = Dict[torch.dtype, torch.dtype]

HALVES = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}
SIGNED_OR_BYTE = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
SUMMING = {
    *PRODUCTS,
    "_fft_r2c",
    "_fft_c2r",
    "_fft_c2c",
    "sparse_sampled_addmm",
    "segment_reduce",
    "col2im",
    "trace",
}
SUMMING_FAMILIES = ("_backward", "loss", "entropy", "avg_pool")
# Neither side has half kernels for these.
NO_HALVES = ("linalg_", "_linalg_", "cholesky", "_cholesky", "geqrf", "ormqr", "triangular_solve")
INTEGER_DIVISIONS = {"div", "floor_divide", "remainder", "fmod"}
# Arguments whose type is part of their meaning.
POSITIONS = ("index", "indices", "offsets", "target", "mask", "condition")


class Widened:
    """A call's arguments in wider types, and the way back."""

    def __init__(self, schema: Schema, arguments: Arguments, widening: Widening) -> None:
        self._schema = schema
        self._widening = widening
        self._written: dict[int, tuple[Tensor, Tensor]] = {}
        self.arguments = {name: self._widen(name, value) for name, value in arguments.items()}

    def _widen(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.dtype) and name != "out_dtype":
            return self._widening.get(value, value)

        def widen(tensor: Tensor) -> Tensor:
            keeps_type = name in POSITIONS and not tensor.is_floating_point()
            wide = tensor if keeps_type else tensor.to(self._widening.get(tensor.dtype, tensor.dtype))
            if name in self._schema.written:
                self._written[id(wide)] = (wide, tensor)
            return wide

        return map_tensors(widen, value)

    def narrow(self, result: Any, forecast: Forecast) -> Any:
        for wide, original in self._written.values():
            if wide is not original:
                (original if original.shape == wide.shape else original.resize_(wide.shape)).copy_(wide)
        # A forecast has each result's type, and the caller imposes it.
        is_known = forecast.layouts is not None or "out_dtype" in self.arguments
        narrower = (
            {} if is_known else {wide: narrow for narrow, wide in reversed(list(self._widening.items()))}
        )
        if narrower.get(torch.float32) is torch.float16 or narrower.get(torch.complex64) is torch.complex32:
            narrower.update({torch.float32: torch.float16, torch.complex64: torch.complex32})

        def narrow(tensor: Tensor) -> Tensor:
            written = self._written.get(id(tensor))
            return written[1] if written else tensor.to(narrower.get(tensor.dtype, tensor.dtype))

        return map_tensors(narrow, result)


def types_in(schema: Schema, arguments: Arguments) -> list[torch.dtype]:
    return list(dict.fromkeys(tensor.dtype for _, tensor in schema.tensors_in(arguments)))


def widenings(types: list[torch.dtype], of_integers: bool) -> Iterator[Widening]:
    """The least first."""
    common = torch.float64 if torch.float64 in types else torch.float32
    floats = {each: common for each in types if each.is_floating_point and each is not common}
    if torch.complex32 in types:
        floats[torch.complex32] = torch.complex64
    if floats:
        yield floats
    if not of_integers:
        return
    integers = [each for each in types if not (each.is_floating_point or each.is_complex)]
    if any(each is not torch.int64 for each in integers):
        yield {**floats, **dict.fromkeys(integers, torch.int64)}
    if integers[:1] == types[:1] != []:
        yield {integers[0]: torch.float64}


def lacks_half_kernel(error: Exception) -> bool:
    return any(f"not implemented for '{name}'" in str(error) for name in ("Half", "BFloat16", "ComplexHalf"))


def without_division_traps(schema: Schema, arguments: Arguments) -> Arguments:
    """The CPU raises an error for a divisor of 0, and is killed by the least integer over -1.

    A GPU gives some value and goes on, and programs mask that value out.
    """
    if schema.base_name == "div" and arguments.get("rounding_mode") is None:
        return arguments
    dividend, divisor = arguments.get("self"), arguments.get("other")
    if "other" not in schema.tensors or not (isinstance(divisor, Tensor) or divisor in (0, -1)):
        return arguments
    dtype = torch.result_type(dividend, divisor)
    if dtype not in SIGNED_OR_BYTE:
        return arguments
    divisor = torch.as_tensor(divisor, device="cpu").to(dtype)
    if not (divisor <= 0).any():
        return arguments
    overflows = (divisor == -1) & (dividend == torch.iinfo(dtype).min)
    return {**arguments, "other": torch.where((divisor == 0) | overflows, torch.ones_like(divisor), divisor)}


def sums_in_float32(schema: Schema) -> bool:
    """CUDA does so for half inputs. The CPU is slow at them, lacks them, or loses the sum to rounding."""
    if schema.base_name in SUMMING:
        return True
    is_plain = (
        schema.keeps_shape or find(schema.full_name) is not None or not schema.name.startswith("aten::")
    )
    return not is_plain and any(word in schema.base_name for word in SUMMING_FAMILIES)


def as_cuda_computes(schema: Schema, compute: Compute) -> Callable[[Arguments, Forecast], Any]:
    divides, is_summing = schema.base_name in INTEGER_DIVISIONS, sums_in_float32(schema)
    may_accumulate = "accumulate" in schema.parameters
    may_have_halves = not schema.base_name.startswith(NO_HALVES)

    def compute_as_cuda(arguments: Arguments, forecast: Forecast) -> Any:
        if not schema.takes_numbers:
            arguments = schema.wrap_numbers(arguments)
        if divides:
            arguments = without_division_traps(schema, arguments)
        elif is_summing or (may_accumulate and arguments.get("accumulate")):
            floats = [
                each for each in types_in(schema, arguments) if each.is_floating_point or each.is_complex
            ]
            # Widening must not hide the error that a mix of half and float32 gives.
            if len(floats) == 1 and floats[0] in HALVES:
                wide = Widened(schema, arguments, {floats[0]: HALVES[floats[0]]})
                return wide.narrow(compute(wide.arguments), forecast)
        try:
            return compute(arguments)
        except (RuntimeError, IndexError) as error:
            # CUDA launches nothing for it, and so reads no value.
            if type(forecast.layouts) is Layout and 0 in forecast.layouts.shape:
                return torch.empty(forecast.layouts.shape, dtype=forecast.layouts.dtype, device="cpu")
            may_widen = forecast.is_accepted or (may_have_halves and lacks_half_kernel(error))
            if not may_widen or "not resizable" in str(error):
                raise
            # An operator that reads a value back may come to its choice of kernel only after that.
            has_kernel = forecast.is_accepted and (forecast.is_complete or not forecast.waits)
            for widening in widenings(types_in(schema, arguments), of_integers=has_kernel):
                wide = Widened(schema, arguments, widening)
                try:
                    result = compute(wide.arguments)
                except (RuntimeError, IndexError):
                    continue
                return wide.narrow(result, forecast)
            raise

    return compute_as_cuda
