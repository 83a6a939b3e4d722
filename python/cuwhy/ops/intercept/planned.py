"""A job repeats its calls, and a rule reads no value. So under `record`, a call is planned once for the
metadata of its arguments, and later calls only give their addresses.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable, List, Tuple

from torch import Generator, Tensor

from cuwhy.compat.dynamo import untraced
from cuwhy.compat.tensors import without_torch_function
from cuwhy.ops import recorded_pipelines
from cuwhy.ops.call import OpCall
from cuwhy.ops.intercept import native
from cuwhy.ops.observers.on_device import Probe, repeatable_probe, start_probe
from cuwhy.ops.rules.table import rules_for
from cuwhy.ops.schema import NUMBERS, Schema

MOST_PLANS = 1024  # For each operator.
UNREAD = {float, complex, Generator}  # No rule depends on them, and they may differ in each call.

# Each probe with the place of its tensor among the call's.
Plan = List[Tuple[int, Probe]]


def metadata_of(values: Iterable[Any], tensors: list[Tensor]) -> tuple[Any, ...]:
    """All that a rule may depend on. It adds the tensors that it meets to `tensors`."""
    metadata = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
            value = (value.shape, value.stride(), value.dtype, value.get_device())
        elif type(value) is list:
            value = metadata_of(value, tensors)
        elif type(value) in UNREAD:
            value = type(value)
        metadata.append(value)
    return tuple(metadata)


class PlannedKernel:
    def __init__(self, name: str, own_kernel: Callable[..., Any], unplanned: Callable[..., Any]) -> None:
        self._name = name
        self._own_kernel = own_kernel
        self._unplanned = unplanned
        self._schema: Schema | None = None
        self._plans: dict[Any, Plan | None] = {}
        self.functor: int | None = None  # By which the recorder knows it.

    def _plan(self, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Tensor]) -> Plan | None:
        schema = self._schema = self._schema or Schema(self._name)
        arguments = schema.bind(args, kwargs)
        places = {id(tensor): place for place, tensor in enumerate(tensors) if tensor.is_cuda}
        # The host judges its own tensors, and a tensor that is given twice may be two next time.
        if len(places) < len(tensors) or any(type(arguments.get(name)) in NUMBERS for name in schema.tensors):
            return None
        if recorded_pipelines.nesting.is_tested:
            return []
        plan = []
        for requirement in recorded_pipelines.by_rules(
            rules_for(schema.base_name, schema.parameters), OpCall(schema, arguments, None)
        ):
            probe = repeatable_probe(requirement, schema.name) if id(requirement.tensor) in places else None
            if probe is None:
                return None
            plan.append((places[id(requirement.tensor)], probe))
        return plan

    def _hand_over(
        self, functor: int, plan: Plan | None, args: tuple[Any, ...], tensors: list[Tensor]
    ) -> None:
        # A nested call's plan is empty only because it is nested.
        if plan is None or recorded_pipelines.nesting.is_tested:
            native.remember(functor, None)
            return
        parameters = {id(argument): number for number, argument in enumerate(args)}
        numbered = [(parameters.get(id(tensors[at]), -1), probe) for at, probe in plan]
        native.remember(functor, numbered if all(number >= 0 for number, _ in numbered) else None)

    @untraced
    def run(self, *args: Any, **kwargs: Any) -> Any:
        tensors: list[Tensor] = []
        with without_torch_function():
            try:
                key = metadata_of(
                    (recorded_pipelines.nesting.is_tested, *args, *kwargs, *kwargs.values()), tensors
                )
                if key not in self._plans:
                    if len(self._plans) >= MOST_PLANS:
                        self._plans.clear()
                    self._plans[key] = self._plan(args, kwargs, tensors)
                plan = self._plans[key]
                if self.functor is not None:
                    self._hand_over(self.functor, plan, args, tensors)
                tickets = (
                    None
                    if plan is None
                    else [start_probe(probe, tensors[at].data_ptr()) for at, probe in plan]
                )
            except Exception:
                # The unplanned way meets it again, and knows whose it is to tell.
                tickets = None
            if tickets is not None:
                return recorded_pipelines.after_tests(tickets, self._own_kernel, args, kwargs)
        return self._unplanned(*args, **kwargs)
