"""Runs an operator's CPU implementation on the device's memory, once a dry call has accepted the call."""

from __future__ import annotations

import re
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.boot import failures
from cuwhy.compat import dispatcher, transfer
from cuwhy.compat.tensors import share_storage
from cuwhy.native import core, journal
from cuwhy.native.facts import error_text, fact
from cuwhy.ops import errors, memory
from cuwhy.ops.call import Arguments, OpCall, tensors_in
from cuwhy.ops.executors import arithmetic, casts, coverage, devices, dry, float_flags, generators, work
from cuwhy.ops.executors.forecast import NO_FORECAST, Forecast, StaysOnCpu, conform
from cuwhy.ops.executors.implementations.table import find, implementation_of
from cuwhy.ops.executors.openmp import teams
from cuwhy.ops.executors.views import HostViews
from cuwhy.ops.schema import Schema

Computation = Callable[[Arguments, Forecast], Any]

GPUS = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def raise_if_too_large(error: Exception, device: torch.device) -> None:
    """Turns the host's refusal of an allocation into the device's."""
    refusal = re.search(r"DefaultCPUAllocator: .* allocate (\d+) bytes", str(error))
    if refusal:
        try:
            torch.empty(int(refusal.group(1)), dtype=torch.uint8, device=device)
        except RuntimeError as out_of_memory:
            raise out_of_memory from None


class HostOperator:
    launches = True

    def __init__(self, schema: Schema, is_dense: bool) -> None:
        self.schema = schema
        self._encoded_name = schema.name.encode()
        self._compute = arithmetic.as_cuda_computes(schema, implementation_of(schema))
        self._dry_calls = dry.DryCalls(schema) if dry.can_run(schema, is_dense) else None
        self._may_use_cudnn = schema.base_name in coverage.CUDNN_SERVES
        self._work = work.Work(schema)
        self._flags_may_tell = float_flags.may_tell(schema)
        self._updates_self = (
            schema.declared_written == ["self"] and schema.keeps_shape and not schema.takes_lists
        )
        self._may_be_plain = is_dense and (self._updates_self or not schema.declared_written)
        self._takes_generator = "generator" in schema.parameters
        self._takes_device = "device" in schema.parameters
        self._uses_device = self._takes_generator or self._takes_device or find(schema.full_name) is not None

    def run(self, call: OpCall) -> Any:
        if teams.backward_is_starting:
            teams.end_team_after_backward()
        arguments = call.arguments
        views, device = (self._may_be_plain and self._plain_views(arguments)) or (
            None,
            devices.device_of(call),
        )
        digest = core.start_host_operator(self._encoded_name, self.launches)
        if digest < 0:
            raise errors.accelerator_error(-digest, fact("error.pending"))
        forecast = self.forecast(call, device, None if views is None else digest)
        compute = self.computation(arguments)
        if self._flags_may_tell and float_flags.tell_of(arguments):
            core.watch_float_flags()
        try:
            if views is not None:
                result = compute(self.for_cpu(views, device) if self._uses_device else views, forecast)
                return self._finish_plain(result, arguments, views, device, forecast)
            arguments = self.for_cpu(arguments, device)
            return self._run(compute, arguments, device, forecast, copy_outputs=False)
        except (RuntimeError, IndexError) as error:
            raise_if_too_large(error, device)
            # A view cannot grow. Operators resize their outputs before they write anything.
            if views is not None or "not resizable" not in str(error):
                self._tell_if_only_the_cpu_refuses(call, device, forecast, error)
                raise
        return self._run(compute, arguments, device, forecast, copy_outputs=True)

    def forecast(self, call: OpCall, device: torch.device, digest: int | None = None) -> Forecast:
        """Raises what a GPU would, as far as it does not depend on values."""
        if self._dry_calls is None or (self._may_use_cudnn and coverage.goes_to_cudnn(call)):
            devices.require_one_device(call, device)
            return NO_FORECAST
        return NO_FORECAST if call.original is None else self._dry_calls.forecast(call, device, digest)

    def _tell_if_only_the_cpu_refuses(
        self, call: OpCall, device: torch.device, forecast: Forecast, error: Exception
    ) -> None:
        # A CUDA error is the device's own, as when a result finds no room.
        if self._dry_calls is None or not forecast.is_complete or failures.kind_of(error) != "other":
            return
        # A signature does not tell whether tensors overlap, so CUDA is asked again.
        self._dry_calls.judge(call, device)
        core.log_unchecked(
            self.schema.name, fact("host.refused", error=error_text(error)), fact("host.use-kernels")
        )

    def computation(self, arguments: Arguments) -> Computation:
        """For a call with these arguments, as they are on the device."""
        return self._compute

    def count(self) -> None:
        core.start_host_operator(self._encoded_name, False)

    def for_cpu(self, arguments: Arguments, device: torch.device) -> Arguments:
        generators.current.device = device
        if self._takes_generator:
            return {**arguments, "generator": generators.next_generator(device, arguments.get("generator"))}
        return {**arguments, "device": memory.CPU} if self._takes_device else arguments

    def _plain_views(self, arguments: Arguments) -> tuple[Arguments, torch.device] | None:
        """Most calls have only ordinary tensors on one GPU. Also gives that."""
        views = arguments.copy()
        gpus: set[int] = set()
        for name in self.schema.tensors:
            value = arguments.get(name)
            kind = type(value)
            if value is None or kind is int or kind is float:
                continue
            if kind is list:
                views[name] = on_host = [transfer.view_on_host(tensor, gpus) for tensor in value]
                if any(view is None for view in on_host):
                    return None
                continue
            views[name] = view = transfer.view_on_host(value, gpus)
            if view is None or (
                self._updates_self and name != "self" and share_storage(value, arguments["self"])
            ):
                return None
        return (views, GPUS[gpus.pop()]) if len(gpus) == 1 else None

    def _finish_plain(
        self, result: Any, arguments: Arguments, views: Arguments, device: torch.device, forecast: Forecast
    ) -> Any:
        if self._updates_self:
            self._work.note(arguments, [], device, forecast.waits)
            return arguments["self"]
        result = conform(result, forecast.layouts)
        given = tensors_in(list(views.values())) if self.schema.takes_lists else views.values()
        if self._work.is_plain and not forecast.waits:
            if type(result) is Tensor:
                moved: Any = transfer.move_to_device(result, device.index, given, self._work.name)
            else:
                moved = self._move_each(result, device, given) if type(result) is tuple else None
            if moved is not None:
                return moved
        return self._finish(HostViews(self.schema, device, given), result, arguments, device, forecast)

    def _move_each(
        self, results: tuple[Any, ...], device: torch.device, given: Any
    ) -> tuple[Any, ...] | None:
        """None if one of them must take the long way."""
        moved = []
        for result in results:
            if type(result) is StaysOnCpu:
                result = result.tensor
            elif type(result) is list:
                return None
            elif type(result) is Tensor and result.numel() == 0:
                result = torch.empty_like(result, device=device)
            elif type(result) is Tensor:
                result = transfer.move_to_device(result, device.index, given, self._work.name)
                if result is None:
                    return None
            moved.append(result)
        return tuple(moved)

    def _run(
        self,
        compute: Computation,
        arguments: Arguments,
        device: torch.device,
        forecast: Forecast,
        copy_outputs: bool,
    ) -> Any:
        views = HostViews(self.schema, device)
        result = conform(compute(views.to_host(arguments, copy_outputs), forecast), forecast.layouts)
        return self._finish(views, result, arguments, device, forecast)

    def _finish(
        self, views: HostViews, result: Any, arguments: Arguments, device: torch.device, forecast: Forecast
    ) -> Any:
        result = views.to_device(result)
        self._work.note(arguments, views.made, device, forecast.waits, views.made_nan)
        return result


class HostCopy(HostOperator):
    """It works between any two devices, and refuses what the CPU's does."""

    launches = False

    def run(self, call: OpCall) -> Any:
        if not call.arguments["self"].is_cuda:
            # This is where a program learns that an extension's kernel has failed.
            torch.cuda.current_stream(call.arguments["src"].device).synchronize()
        result = super().run(call)
        journal.host_copies += 1
        return result

    def forecast(self, call: OpCall, device: torch.device, digest: int | None = None) -> Forecast:
        target, source = call.arguments["self"], call.arguments["src"]
        crosses = target.is_cuda != getattr(source, "is_cuda", False)
        return (
            NO_FORECAST._replace(waits=True)
            if crosses and not call.arguments.get("non_blocking")
            else NO_FORECAST
        )

    def computation(self, arguments: Arguments) -> Computation:
        return casts.copy if self._may_be_plain and casts.saturates(arguments) else self._compute


class HostForeach(HostOperator):
    def run(self, call: OpCall) -> Any:
        if len({tensor.device for _, tensor in self.schema.tensors_in(call.arguments)}) == 1:
            return super().run(call)
        # Its form for any device only calls the plain operator for each tensor.
        # Early releases file that under the CPU.
        key = "CompositeExplicitAutograd"
        key = key if dispatcher.has_kernel(self.schema.full_name, key) else "CPU"
        return self.schema.call_at_key(getattr(dispatcher.Key, key), **call.arguments)


def host_operator(schema: Schema, is_dense: bool) -> HostOperator:
    if schema.base_name == "copy":
        return HostCopy(schema, is_dense)
    return (HostForeach if schema.base_name.startswith("_foreach_") else HostOperator)(schema, is_dense)
