"""Runs an operator's CPU implementation on the device's memory."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.compat import transfer
from cuwhy.native import core
from cuwhy.ops import errors, memory
from cuwhy.ops.executors import arithmetic, devices, generators, limits, work
from cuwhy.ops.executors.implementations.table import find, implementation_of
from cuwhy.ops.executors.views import Call
from cuwhy.ops.schema import Schema


class HostOperator:
    def __init__(self, schema: Schema, is_dense: bool) -> None:
        self.schema = schema
        self._encoded_name = schema.name.encode()
        self.compute = arithmetic.with_cuda_types(schema, implementation_of(schema))
        self._work = work.Work(schema)
        self._check_size = limits.size_check(schema)
        self._updates_self = schema.declared_written == ["self"] and schema.keeps_shape
        self._may_be_plain = is_dense and (self._updates_self or not schema.declared_written)
        self._launches = schema.base_name != "copy"
        self._takes_generator = "generator" in schema.parameters
        self._takes_device = "device" in schema.parameters
        self._uses_device = self._takes_generator or self._takes_device or find(schema.full_name) is not None

    def run(self, arguments: dict[str, Any]) -> Any:
        plain = self._plain_views(arguments) if self._may_be_plain else None
        views, device, most_elements = plain or (None, devices.common_device(self.schema, arguments), 0)
        if self._check_size is not None and not 0 < most_elements < limits.FEW_ELEMENTS:
            self._check_size(arguments, device)
        pending = core.start_host_operator(self._encoded_name, self._launches)
        if pending:
            raise errors.accelerator_error(pending, "an earlier call failed, and nothing checked its result")
        try:
            if views is not None:
                return self._run_plain(arguments, views, device)
            arguments = self.for_cpu(arguments, device)
            return self._run(arguments, device, copy_outputs=False)
        except RuntimeError as error:
            limits.raise_if_too_large(error, device)
            # A view cannot grow. Operators resize their outputs before they write anything.
            if views is not None or "not resizable" not in str(error):
                raise
        return self._run(arguments, device, copy_outputs=True)

    def count(self) -> None:
        core.start_host_operator(self._encoded_name, False)

    def for_cpu(self, arguments: dict[str, Any], device: torch.device) -> dict[str, Any]:
        generators.current.device = device
        if self._takes_generator:
            return {**arguments, "generator": generators.next_generator(device, arguments.get("generator"))}
        return {**arguments, "device": memory.CPU} if self._takes_device else arguments

    def _plain_views(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], torch.device, int] | None:
        """Most calls have only ordinary tensors on one GPU. Also gives it, and their sizes multiplied."""
        views, device, most_elements = arguments.copy(), None, 1
        for name in self.schema.tensors:
            tensor = arguments.get(name)
            if tensor is None or type(tensor) in (int, float):
                continue
            if not isinstance(tensor, Tensor) or not tensor.is_cuda:
                return None
            if device is None:
                device = tensor.device
            elif tensor.device != device or (
                self._updates_self and torch._C._is_alias_of(tensor, arguments["self"])
            ):
                return None
            view = views[name] = transfer.view_on_host(tensor)
            if view is None:
                return None
            most_elements *= tensor.numel()
        return None if device is None else (views, device, most_elements)

    def _run_plain(self, arguments: dict[str, Any], views: dict[str, Any], device: torch.device) -> Any:
        result = self.compute(self.for_cpu(views, device) if self._uses_device else views)
        if self._updates_self:
            self._work.note(arguments, [], device)
            return arguments["self"]
        if type(result) is Tensor and self._work.is_plain:
            moved = transfer.move_to_device(result, device.index, views.values(), self._work.name)
            if moved is not None:
                return moved
        return self._finish(Call(self.schema, device, views.values()), result, arguments, device)

    def _run(self, arguments: dict[str, Any], device: torch.device, copy_outputs: bool) -> Any:
        call = Call(self.schema, device)
        return self._finish(call, self.compute(call.to_host(arguments, copy_outputs)), arguments, device)

    def _finish(self, call: Call, result: Any, arguments: dict[str, Any], device: torch.device) -> Any:
        result = call.to_device(result)
        self._work.note(arguments, call.made, device, call.made_nan)
        return result
