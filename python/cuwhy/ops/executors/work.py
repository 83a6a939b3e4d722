"""Tells the core what a host operator touched, so that it takes its place in a stream as a kernel would."""

from __future__ import annotations

import array
import math
from typing import Any

import torch
from torch import Tensor

from cuwhy.compat.cuda import current_stream
from cuwhy.native import core
from cuwhy.ops.executors.coverage import PRODUCTS
from cuwhy.ops.memory import ELEMENTS, NO_FLOATS
from cuwhy.ops.schema import RUNNING_STATISTICS, Schema

# As in src/virtual_gpu/device/work/touch.h.
READ, WRITE = 0, 2
# As in src/virtual_gpu/device/host_operators.h.
OTHER, RETURNED, MULTIPLIED = range(3)
# A convolution's backward pass reads its input only for some of its results.
MULTIPLYING = PRODUCTS - {"convolution_backward"}
OVERWRITING = ("copy_", "fill_", "zero_")

# PyTorch's own copy keeps a pinned source from being reused until it is done.
_sources_in_flight: list[Tensor] = []


def describe(tensor: Tensor, use: int, words: list[int]) -> None:
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.numel() == 0:
        return
    words += (
        tensor.data_ptr(),
        tensor.element_size(),
        ELEMENTS.get(tensor.dtype, NO_FLOATS),
        use,
        tensor.dim(),
    )
    words += tensor.shape
    words += tensor.stride()


def is_infinite_scalar(value: Any) -> bool:
    if isinstance(value, Tensor) and not value.is_cuda and value.dim() == 0 and value.is_floating_point():
        value = value.item()
    return isinstance(value, float) and math.isinf(value)


def send(
    name: bytes,
    words: list[int],
    device: torch.device,
    reading: int = OTHER,
    from_host: bool = False,
    host_waits: bool = False,
    may_write_nan: bool = True,
    has_infinite_scalar: bool = False,
) -> None:
    """Notes work in the device's current stream. `words` come from `describe`."""
    packed = array.array("Q", words)
    stream = current_stream(device.index)
    core.note_host_work(
        name,
        device.index,
        stream,
        *packed.buffer_info(),
        reading,
        from_host,
        host_waits,
        may_write_nan,
        has_infinite_scalar,
    )


class Work:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.name = schema.short_name.encode()
        self._copies = schema.base_name == "copy"
        self._multiplies = schema.base_name in MULTIPLYING
        # It only reads its arguments and writes its result, which `transfer` can note faster.
        self.is_plain = not (schema.declared_written or core.checks_init())
        self._only_written = {"self"} if schema.short_name in OVERWRITING else set(schema.outputs)

    def note(
        self,
        arguments: dict[str, Any],
        made: list[Tensor],
        device: torch.device,
        waits: bool,
        made_nan: bool = False,
    ) -> None:
        words: list[int] = []
        trains = arguments.get("training", True)
        # With a `beta` of 0, a product's first argument only gives a shape.
        unread = (
            {"self", *self._only_written}
            if self._multiplies and arguments.get("beta") == 0
            else self._only_written
        )
        for name, tensor in self._schema.tensors_in(arguments):
            if name not in unread:
                describe(tensor, READ, words)
            if name in self._schema.written and (trains or name not in RUNNING_STATISTICS):
                describe(tensor, WRITE, words)
        for tensor in made:
            describe(tensor, WRITE, words)
        if self._copies:
            self._note_copy(arguments["self"], arguments["src"], arguments.get("non_blocking", False), words)
        else:
            may_write_nan = made_nan or bool(self._schema.declared_written)
            send(
                self.name,
                words,
                device,
                MULTIPLIED if self._multiplies else OTHER,
                host_waits=waits,
                may_write_nan=may_write_nan,
                has_infinite_scalar=may_write_nan and any(map(is_infinite_scalar, arguments.values())),
            )

    def _note_copy(self, target: Tensor, source: Tensor, non_blocking: bool, words: list[int]) -> None:
        if target.is_cuda and source.is_cuda:
            between_gpus = target.device != source.device
            # PyTorch copies in the source's stream, and ties the target's to it on both sides.
            if between_gpus:
                torch.cuda.current_stream(source.device).wait_stream(torch.cuda.current_stream(target.device))
            send(self.name, words, source.device)
            if between_gpus:
                torch.cuda.current_stream(target.device).wait_stream(torch.cuda.current_stream(source.device))
        elif source.is_cuda:
            send(
                self.name,
                words,
                source.device,
                RETURNED,
                host_waits=not (non_blocking and target.is_pinned()),
            )
        else:
            send(self.name, words, target.device, from_host=True, host_waits=not non_blocking)
            held = (*_sources_in_flight, source) if non_blocking else _sources_in_flight
            _sources_in_flight[:] = [each for each in held if core.is_being_copied(each.data_ptr())]
