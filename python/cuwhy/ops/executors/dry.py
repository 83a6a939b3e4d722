"""Lets PyTorch's own CUDA code judge a call: it runs, and the device skips the work that it is given.

What it raises, a GPU raises. src/virtual_gpu/device/dry_call.h is the other side.
"""

from __future__ import annotations

import contextlib
import math
from typing import Any, Iterator, NoReturn

import torch
from torch import Tensor

from cuwhy.compat import dispatcher
from cuwhy.compat.cuda import is_deterministic
from cuwhy.native import core
from cuwhy.ops import errors
from cuwhy.ops.call import Arguments, OpCall, map_tensors, tensors_in
from cuwhy.ops.executors import coverage, devices
from cuwhy.ops.executors.forecast import Forecast, bytes_in, layouts_of
from cuwhy.ops.schema import Schema

MOST_SIGNATURES = 4096
# A smaller result is made on the host first, and refused when it moves to the device.
WORTH_RESERVING = 1 << 28
# Kernels choose their vectors by no more than this many elements.
ALIGNMENT = 16
LARGEST_HALF = 65504


class StoppedError(RuntimeError):
    pass


def can_run(schema: Schema, is_dense: bool) -> bool:
    """A sparse tensor's own indices would be replaced by a dry call."""
    return is_dense and not coverage.brings_own_runtime(schema.name)


def stop(call: OpCall) -> NoReturn:
    """The executor, within a dry call, of an operator that cannot run there."""
    core.stop_dry_call()
    raise StoppedError(call.signature.name)


def magnitude(number: float) -> Any:
    """All that a pointwise operator can refuse a number for. A learning rate is another at each step."""
    size = abs(number)
    if size in (0, 1) or not size < math.inf:
        return repr(number)
    return number > 0, size > LARGEST_HALF, max(math.frexp(size)[1], 0), size % 1 == 0


def signature_of(value: Any, by_magnitude: bool) -> Any:
    kind = type(value)
    if kind is int:
        return magnitude(value) if by_magnitude and not -3 < value < 3 else value
    if isinstance(value, Tensor):
        return (
            value.shape,
            value.stride(),
            value.dtype,
            value.get_device(),
            value.storage_offset() % ALIGNMENT,
        )
    if kind is float:
        return kind, magnitude(value) if by_magnitude else repr(value)
    if kind is list or kind is tuple:
        return tuple([signature_of(item, by_magnitude) for item in value])
    return kind, value.device if kind is torch.Generator else value


@contextlib.contextmanager
def keeping_state(generator: torch.Generator | None) -> Iterator[None]:
    state = None if generator is None else generator.get_state()
    try:
        yield
    finally:
        if generator is not None:
            generator.set_state(state)


class DryCalls:
    """Those of one operator: one for each signature that it is called with."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._known: dict[Any, Forecast] = {}
        self._by_magnitude = schema.keeps_shape or schema.base_name.startswith(
            ("_foreach_", "_fused_ada", "_fused_sgd")
        )
        self._draws_numbers = (
            "generator" in schema.parameters
            or "nondeterministic_seeded" in schema.tags
            # Early releases do not tag these.
            or any(word in schema.name for word in ("dropout", "attention"))
        )

    def forecast(self, call: OpCall, device: torch.device, digest: int | None) -> Forecast:
        """A `digest` stands for the signatures of all its tensors, and is quicker to come by."""
        by_magnitude = self._by_magnitude
        signature = (
            digest,
            *[
                Tensor if digest is not None and type(value) is Tensor else signature_of(value, by_magnitude)
                for value in call.arguments.values()
            ],
            *call.arguments,
            is_deterministic() and 1 + torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        forecast = self._known.get(signature)
        if forecast is None:
            if len(self._known) >= MOST_SIGNATURES:
                self._known.clear()
            forecast = self._known[signature] = self.judge(call, device)
        elif forecast.bytes_to_reserve and not core.borrow_scratch(device.index, forecast.bytes_to_reserve):
            torch.empty(forecast.bytes_to_reserve, dtype=torch.uint8, device=device)
        return forecast

    def judge(self, call: OpCall, device: torch.device) -> Forecast:
        generator = None
        if self._draws_numbers and core.thread_mode() != core.CAPTURING:
            generator = call.arguments.get("generator") or torch.cuda.default_generators[device.index]
        with keeping_state(generator):
            try:
                return self._call(call, call.arguments)
            except RuntimeError as refusal:
                self._blame_device(call, device, refusal)
                raise

    def _call(self, call: OpCall, arguments: Arguments) -> Forecast:
        core.begin_dry_call(core.FROM_START)
        try:
            layouts = self._layouts(
                call, {name: self._spare(name, value) for name, value in arguments.items()}
            )
        except BaseException as error:
            if dispatcher.could_not_reach_python(error):
                core.stop_dry_call()
            outcome = core.end_dry_call()
            if not (outcome.stopped and isinstance(error, Exception)):
                raise
        else:
            outcome = core.end_dry_call()
        if outcome.stopped:
            layouts = None
        peak = outcome.peak_bytes - outcome.kept_bytes
        is_worth_it = peak > bytes_in(layouts) or peak >= WORTH_RESERVING
        return Forecast(layouts, True, not outcome.stopped, outcome.waits, peak if is_worth_it else 0)

    def _layouts(self, call: OpCall, arguments: Arguments) -> Any:
        """The results end with this call, and give their memory back."""
        written = tensors_in([arguments.get(name) for name in self._schema.declared_written])
        return layouts_of(call.original(arguments), written)

    def _spare(self, name: str, value: Any) -> Any:
        """The call may resize an empty output, and really write to a tensor on the CPU."""
        if name not in self._schema.declared_written:
            return value

        def substitute(tensor: Tensor) -> Tensor:
            if not tensor.is_cuda:
                return tensor.clone()
            return torch.empty_like(tensor) if tensor.numel() == 0 else tensor

        return map_tensors(substitute, value)

    def _blame_device(self, call: OpCall, device: torch.device, refusal: RuntimeError) -> None:
        """A tensor's device is to blame if the call is accepted once it has moved."""
        odd = devices.elsewhere(call, device)
        if not odd:
            return

        def moved(tensor: Tensor) -> Tensor:
            return tensor if tensor.device == device else torch.empty_like(tensor, device=device)

        with contextlib.suppress(RuntimeError, TypeError, ValueError, IndexError):
            self._call(call, map_tensors(moved, call.arguments))
            name, tensor = odd[0]
            errors.log_wrong_device(self._schema.short_name, name, tensor.device, device, refusal)
