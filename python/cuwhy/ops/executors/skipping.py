"""The executor of `cuwhy scan`. What is known and cheap runs on the CPU, and the rest is a dry call.

Where a call needs values that nobody computed, it gets plausible ones, and its results count as guessed.
"""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch import Tensor

from cuwhy.compat import dispatcher
from cuwhy.native import core
from cuwhy.ops import memory
from cuwhy.ops.call import OpCall, map_tensors, proceed, tensors_in
from cuwhy.ops.executors import coverage, cpu, devices, dry
from cuwhy.ops.executors.forecast import Layout, layouts_of
from cuwhy.ops.executors.work import OVERWRITING
from cuwhy.ops.rules.table import rules_for
from cuwhy.ops.schema import Schema
from cuwhy.provenance.lineage.history import remembering
from cuwhy.scan import bad_samples, given, guessing, knowledge, memory_use, weights
from cuwhy.scan.knowledge import FILLED, GUESSED, KNOWN, UNKNOWN

# The most elements of a tensor in a call that is still computed.
MOST_KNOWN = 1 << 27
MOST_GUESSED = 1 << 22
MOST_CONSTANT_FLOATS = 1 << 20
MOST_IN_PRODUCTS = 1 << 18
MOST_OF_A_WEIGHT = 1 << 14

COSTLY = ("conv", "attention", "_rnn", "lstm", "gru", "linalg_", "fft", "cdist", "_mm")
# These turn floats into indices or truth values, on which the program's path may depend.
DECIDING = {
    *("eq", "ne", "lt", "le", "gt", "ge", "isnan", "isposinf", "isneginf", "signbit", "isin", "any", "all"),
    *(
        "logical_and",
        "logical_or",
        "logical_not",
        "logical_xor",
        "argmax",
        "argmin",
        "max",
        "min",
        "topk",
        "sort",
    ),
    *("kthvalue", "median", "mode", "multinomial", "bucketize", "searchsorted", "count_nonzero", "histc"),
}
# Their results have a range or a sum that programs count on.
SHAPING = {"_softmax", "_log_softmax", "sigmoid", "tanh", "clamp", "clamp_min", "clamp_max"}
LOGIT_SPREAD = 16
# A guessed loss would not fall.
MEASURING = ("loss", "mean", "norm", "cross_entropy")
# They change nothing unless a gradient is infinite.
GRADIENT_SCALING = {"_amp_foreach_non_finite_check_and_unscale", "_amp_update_scale"}


class Stopped:
    """The result of a dry call that needed a value."""


def most_elements(layouts: Any) -> int:
    if type(layouts) is Layout:
        return layouts.shape.numel()
    return max(map(most_elements, layouts or ()), default=0)


def on_meta(call: OpCall, device: torch.device) -> Any:
    """For an operator that no dry call can run. Its scratch memory goes uncounted."""
    schema = call.signature
    try:
        arguments = map_tensors(lambda each: each.to("meta") if each.is_cuda else each, call.arguments)
        result = None if schema.declared_written or "device" in arguments else schema.call(arguments)
    except (NotImplementedError, RuntimeError):
        return Stopped
    if result is None or not all(tensor.is_meta for tensor in tensors_in(result)):
        return Stopped

    def allocate(tensor: Tensor) -> Tensor:
        layout = layouts_of(tensor)
        made = torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device=device)
        knowledge.note(made, UNKNOWN)
        return made

    return map_tensors(allocate, result)


class Skipping:
    def __init__(self, schema: Schema, is_dense: bool) -> None:
        name = schema.base_name
        self._schema = schema
        self._host = cpu.host_operator(schema, is_dense)
        self._compute = remembering(schema, self._host.run) if is_dense else self._host.run
        self._is_dense = is_dense
        self._can_run_dry = dry.can_run(schema, is_dense)
        self._may_use_cudnn = name in coverage.CUDNN_SERVES
        self._rules = rules_for(name, schema.parameters)
        self._unread = {"self"} if schema.short_name in OVERWRITING else set(schema.outputs)
        if schema.is_in_place and "generator" in schema.parameters:
            self._unread.add("self")
        self._is_costly = name in coverage.PRODUCTS or any(word in name for word in COSTLY)
        self._decides = name in DECIDING and not (name in ("max", "min") and "dim" not in schema.parameters)
        self._measures = any(word in name for word in MEASURING)
        self._has_guessed_shape = bool(schema.tags & {"dynamic_output_shape", "data_dependent_output"})

    def run(self, call: OpCall) -> Any:
        tensors = self._schema.tensors_in(call.arguments)
        level, batch = FILLED, None
        for name, tensor in tensors:
            if name not in self._unread and tensor.is_cuda:
                own = knowledge.of(tensor)
                level = max(level, own)
                batch = (own == KNOWN and given.batch_at(tensor)) or batch
        if batch and level > GUESSED:
            given.note_use(batch)
            memory_use.turn_to(batch)
        if (self._rules or not self._is_dense) and bad_samples.breaks_a_rule(call, self._rules, tensors):
            result = self.skip(call, tensors)
        else:
            result = self._choose(call, tensors, level)
        memory_use.check()
        return result

    def _choose(self, call: OpCall, tensors: list[tuple[str, Tensor]], level: int) -> Any:
        if level <= GUESSED:
            if level == GUESSED and self._measures or not self._is_cheap(call, tensors, level):
                return self.skip(call, tensors)
            return self.compute(call, tensors, level) if level <= KNOWN else self.guess(call, tensors)
        if self._decides or self._schema.base_name in SHAPING:
            if self._is_cheap(call, tensors, GUESSED if self._decides else UNKNOWN):
                return self.guess(call, tensors)
            if self._decides:
                return self._decide_all_alike(call, tensors)
        return self.skip(call, tensors)

    def _is_cheap(self, call: OpCall, tensors: list[tuple[str, Tensor]], level: int) -> bool:
        written = [tensor for name, tensor in tensors if name in self._schema.declared_written]
        if not self._is_dense or any(
            knowledge.after_write(each, min(level, GUESSED)) > GUESSED for each in written
        ):
            return not self._is_dense
        most = MOST_KNOWN if level <= KNOWN else MOST_GUESSED
        if self._is_costly or level > GUESSED:
            most = MOST_IN_PRODUCTS
        elif level == FILLED and any(tensor.is_floating_point() for _, tensor in tensors):
            most = MOST_CONSTANT_FLOATS
        if any(tensor.numel() > most for _, tensor in tensors):
            return False
        return most_elements(self._host.forecast(call, devices.device_of(call)).layouts) <= most

    def compute(self, call: OpCall, tensors: list[tuple[str, Tensor]], level: int) -> Any:
        if self._schema.base_name not in ("fill", "zero"):
            level = max(level, KNOWN)
        written = [
            (each, knowledge.after_write(each, level))
            for name, each in tensors
            if name in self._schema.written
        ]
        result = self._compute(call)
        for tensor in tensors_in(result):
            if not any(tensor is each for each, _ in written):
                knowledge.note(tensor, level)
        for tensor, after in written:
            knowledge.note(tensor, after)
        return result

    def guess(self, call: OpCall, tensors: list[tuple[str, Tensor]], may_skip: bool = True) -> Any:
        for name, tensor in tensors:
            if name not in self._unread:
                guessing.fill(tensor, LOGIT_SPREAD if "softmax" in self._schema.base_name else 0)
        guessing.state.has_spread |= self._has_guessed_shape or not may_skip
        try:
            result = self.compute(call, tensors, GUESSED)
        except (RuntimeError, IndexError):
            # If the call itself is wrong, the dry call says so too.
            if not may_skip:
                raise
            return self.skip(call, tensors)
        for tensor in tensors_in(result):
            guessing.make_finite(tensor)
        return result

    def _decide_all_alike(self, call: OpCall, tensors: list[tuple[str, Tensor]]) -> Any:
        """One element stands for a large tensor, so that it still counts as finite."""

        def one_element(tensor: Tensor) -> Tensor:
            return torch.full((1,) * tensor.dim(), guessing.FIRST_SCALAR, device=memory.CPU).to(tensor.dtype)

        result = self.skip(call, tensors)
        if type(result) is Tensor and result.dtype is torch.bool and not self._schema.declared_written:
            with contextlib.suppress(RuntimeError, IndexError):
                memory.read(result).fill_(self._schema.call(map_tensors(one_element, call.arguments)).item())
                knowledge.note(result, GUESSED)
        return result

    def skip(self, call: OpCall, tensors: list[tuple[str, Tensor]]) -> Any:
        self._host.count()
        is_closed = not self._can_run_dry or (self._may_use_cudnn and coverage.goes_to_cudnn(call))
        result = Stopped if is_closed else self._dry(call)
        if result is Stopped and self._is_dense:
            device = devices.device_of(call)
            if is_closed:
                devices.require_one_device(call, device)
            if self._schema.declared_written == ["self"]:
                result = call.arguments["self"]
            else:
                result = on_meta(call, device)
        if result is Stopped:
            return self.guess(call, tensors, may_skip=False)
        for name, tensor in tensors if self._schema.declared_written or len(tensors) > 3 else ():
            if name in self._schema.written:
                knowledge.note_skipped_write(tensor)
        return result

    def _dry(self, call: OpCall) -> Any:
        core.begin_dry_call(core.FROM_START)
        try:
            result = proceed(call)
        except BaseException as error:
            if dispatcher.could_not_reach_python(error):
                core.stop_dry_call()
            if core.end_dry_call().stopped and isinstance(error, Exception):
                return Stopped
            if isinstance(error, RuntimeError):
                # That logs a tensor on the wrong device.
                self._host.forecast(call, devices.device_of(call))
            raise
        return Stopped if core.end_dry_call().stopped else result

    def within_dry_call(self, call: OpCall) -> Any:
        """Indexing by a mask asks where it is true, and then needs no value of the indexed tensor."""
        if self._schema.base_name != "nonzero":
            return proceed(call) if self._can_run_dry else dry.stop(call)
        core.begin_dry_call(core.FROM_FIRST_KERNEL_WITHOUT_PTX)
        try:
            return self.run(call)
        finally:
            core.end_dry_call()

    def in_graph(self, call: OpCall) -> Any:
        return self.skip(call, self._schema.tensors_in(call.arguments))


class SkippingCopy(Skipping):
    def _choose(self, call: OpCall, tensors: list[tuple[str, Tensor]], level: int) -> Any:
        target, source = call.arguments["self"], call.arguments["src"]
        if not isinstance(source, Tensor) or (target.is_cuda and source.is_cuda):
            is_cast = level > GUESSED and source.is_floating_point() and not target.is_floating_point()
            if is_cast and self._is_cheap(call, tensors, GUESSED):
                return self.guess(call, tensors)
            return super()._choose(call, tensors, level)
        return self._upload(call, tensors) if target.is_cuda else self._download(call, level)

    def _upload(self, call: OpCall, tensors: list[tuple[str, Tensor]]) -> Any:
        target, source = call.arguments["self"], call.arguments["src"]
        batch = given.batch_at(source)
        if not batch and weights.is_weight(source):
            knowledge.note(target, knowledge.WEIGHT if knowledge.fills_storage(target) else UNKNOWN)
        if knowledge.after_write(target, KNOWN) > GUESSED or source.numel() > MOST_KNOWN:
            source.expand_as(target)
            knowledge.note_skipped_write(target)
            return target
        given.note_copy(target, batch)
        return self.compute(call, tensors, KNOWN)

    def _download(self, call: OpCall, level: int) -> Any:
        target, source = call.arguments["self"], call.arguments["src"]
        guessing.state.has_spread |= level > KNOWN and (source.numel() > 1 or not source.is_floating_point())
        guessing.state.has_left_device |= level > KNOWN
        if level <= GUESSED:
            return self._host.run(call)
        source.expand_as(target)
        most = MOST_OF_A_WEIGHT if level == knowledge.WEIGHT else MOST_GUESSED
        if source.numel() > most or not source.is_floating_point():
            guessing.clear_on_host(target)
        else:
            guessing.fill(source)
            self._host.run(call)
        return target


class SkippingScalar(Skipping):
    """`item()`, which only copies."""

    def run(self, call: OpCall) -> Any:
        tensor = call.arguments["self"]
        guessing.state.has_left_device |= knowledge.of(tensor) > KNOWN
        guessing.state.has_spread |= knowledge.of(tensor) > KNOWN and tensor.dtype in (
            torch.int32,
            torch.int64,
        )
        guessing.fill(tensor)
        return proceed(call)

    in_graph = staticmethod(proceed)


class SkippingEquality(Skipping):
    """As in scan/comparisons.py."""

    def _choose(self, call: OpCall, tensors: list[tuple[str, Tensor]], level: int) -> Any:
        is_excused = level > KNOWN and all(each.is_floating_point() for _, each in tensors)
        return (
            tensors[0][1].shape == tensors[1][1].shape
            if is_excused
            else super()._choose(call, tensors, level)
        )


class SkippingScaling(Skipping):
    def _choose(self, call: OpCall, tensors: list[tuple[str, Tensor]], level: int) -> Any:
        return self._dry(call)


def skipping(schema: Schema, is_dense: bool) -> Skipping:
    kinds = {
        "copy": SkippingCopy,
        "equal": SkippingEquality,
        "_local_scalar_dense": SkippingScalar,
        **dict.fromkeys(GRADIENT_SCALING, SkippingScaling),
    }
    return (kinds.get(schema.base_name, Skipping) if is_dense else Skipping)(schema, is_dense)
