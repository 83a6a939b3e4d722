"""Remembers the latest calls on integers, and on floats that came from the host."""

from __future__ import annotations

import collections
import functools
import threading
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from cuwhy.native import lineage
from cuwhy.ops.call import Arguments, Executor, OpCall, map_tensors, tensors_in
from cuwhy.provenance.lineage import operators
from cuwhy.provenance.lineage.operands import Operand
from cuwhy.provenance.sources import loading

# PyTorch 1 has no schemas, and then nothing is remembered.
if TYPE_CHECKING:
    from cuwhy.ops.schema import Schema

MOST_CALLS, MOST_BYTES = 4096, 32 << 20
# The most elements of an operand whose values are kept.
MOST_INTEGERS, MOST_FLOATS, MOST_MOVED = 1 << 19, 1 << 16, 1 << 12
INTEGERS = {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}


class InBatch(NamedTuple):
    """The tensor of a batch that was copied to the device, whole or in part."""

    member: loading.Member
    operand: Operand


class Call(NamedTuple):
    schema: Schema
    arguments: Arguments  # With operands for its tensors.
    result: Operand
    in_batch: InBatch | None
    size: int


class History:
    def __init__(self) -> None:
        # By their writers' numbers.
        self.calls: collections.OrderedDict[int, Call] = collections.OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def add(self, writer: int, call: Call) -> None:
        with self._lock:
            if writer and writer not in self.calls:
                self.calls[writer] = call
                self._size += call.size
            while len(self.calls) > MOST_CALLS or self._size > MOST_BYTES:
                self._size -= self.calls.popitem(last=False)[1].size


history = History()


def is_followed_float(tensor: Tensor) -> bool:
    """Weights and what is computed from them are not."""
    if tensor.requires_grad or tensor.dtype not in FLOATS or type(tensor) is torch.nn.Parameter:
        return False
    return not tensor.is_cuda or lineage.writer_at(tensor.data_ptr(), False) in history.calls


def is_small(tensor: Tensor) -> bool:
    return tensor.numel() <= (MOST_FLOATS if tensor.is_floating_point() else MOST_INTEGERS)


def in_batch(source: Tensor) -> InBatch | None:
    member = loading.member_at(source)
    whole = member and member.tensor()
    return (
        InBatch(member, Operand(whole, 0, True)) if member and whole is not None and is_small(whole) else None
    )


class Remembering:
    def __init__(self, schema: Schema, execute: Executor) -> None:
        self._schema, self._execute = schema, execute
        self._is_copy = schema.base_name == "copy"
        self._moved = operators.MOVED.get(schema.base_name, ())
        self._is_fill = schema.base_name in operators.FILLING
        self._without_values = ("self",) if self._is_copy or self._is_fill else self._moved

    def _is_wanted(self, arguments: Arguments) -> bool:
        if self._is_copy:
            target, source = arguments["self"], arguments["src"]
            if not target.is_cuda or not isinstance(source, Tensor) or source.layout is not torch.strided:
                return False
            if source.dtype in INTEGERS or (source.dtype in FLOATS and target.dtype in INTEGERS):
                return is_small(source)
            return is_followed_float(source) and is_small(source)
        if self._is_fill:
            target = arguments["self"]
            is_dense = target.is_cuda and target.layout is torch.strided
            return is_dense and lineage.writer_at(target.data_ptr(), False) in history.calls
        if not self._moved:
            first = arguments["self"]
            if isinstance(first, Tensor) and first.dtype not in INTEGERS and not is_followed_float(first):
                return False
            return all(
                is_small(each)
                and (each.dtype in INTEGERS or each.dtype is torch.bool or is_followed_float(each))
                for _, each in self._schema.tensors_in(arguments)
            )
        tensors = self._schema.tensors_in(arguments)
        moved = [each for name, each in tensors if name in self._moved and each.is_cuda]
        return (
            any(each.dtype in INTEGERS or is_followed_float(each) for each in moved)
            and not any(each.requires_grad or each.layout is not torch.strided for each in moved)
            and all(is_small(each) for name, each in tensors if name not in self._moved)
        )

    def run(self, call: OpCall) -> Any:
        if not self._is_wanted(call.arguments):
            return self._execute(call)
        operands: list[Operand] = []

        def remember(needs_values: bool, tensor: Tensor) -> Operand:
            writer = lineage.writer_at(tensor.data_ptr(), True) if tensor.is_cuda else 0
            operands.append(
                Operand(tensor, writer, needs_values or (tensor.numel() <= MOST_MOVED and not self._is_copy))
            )
            return operands[-1]

        arguments = dict(call.arguments)
        for name in self._schema.tensors:
            if name in arguments:
                arguments[name] = map_tensors(
                    functools.partial(remember, name not in self._without_values), arguments[name]
                )
        source = call.arguments["src"] if self._is_copy else None
        batch = None if source is None or source.is_cuda else in_batch(source)
        result = self._execute(call)
        size = sum(len(each.data) for each in operands) + (len(batch.operand.data) if batch else 0)
        for made in tensors_in(result)[:1]:
            if made.is_cuda and made.numel():
                history.add(
                    lineage.writer_at(made.data_ptr(), True),
                    Call(self._schema, arguments, Operand(made), batch, size),
                )
        return result


def remembering(schema: Schema, execute: Executor) -> Executor:
    is_followed = schema.base_name in operators.FOLLOWED and not schema.outputs
    return Remembering(schema, execute).run if is_followed else execute
