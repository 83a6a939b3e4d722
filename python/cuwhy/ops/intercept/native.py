"""Hands plans to the recorder, which then serves like calls itself: src/preload/recorder/planned_calls.h."""

from __future__ import annotations

import functools
from typing import Callable, List, Tuple

from cuwhy.compat import dispatcher
from cuwhy.compat.dispatch_table import CudaTable
from cuwhy.compat.names import MissingNameError
from cuwhy.native import recorder
from cuwhy.ops.call import base_name
from cuwhy.ops.observers.on_device import Probe
from cuwhy.ops.rules.table import rules_for

# As `Dependence` there, by the type of a parameter that a rule reads.
DEPENDENCES = {
    "Tensor": "T",
    "Optional[Tensor]": "T",
    "int": "I",
    "Optional[int]": "I",
    "bool": "B",
    "float": "-",
}

# Each probe with the number of its tensor's parameter.
Plan = List[Tuple[int, Probe]]


@functools.lru_cache(maxsize=None)
def table() -> CudaTable | None:
    """Without it, Python serves each call."""
    try:
        return CudaTable()
    except MissingNameError:
        return None


def dependences_of(name: str) -> bytes:
    """Empty if a rule reads what the recorder cannot, such as a list."""
    arguments = dispatcher.schema_of(dispatcher.overload_named(name)).arguments
    rules = rules_for(base_name(name), [each.name for each in arguments])
    read = {parameter for rule in rules for parameter in rule.parameters}
    letters = [DEPENDENCES.get(str(each.type), "?") if each.name in read else "-" for each in arguments]
    return b"" if "?" in letters else "".join(letters).encode()


def register_behind_recorder(name: str, register: Callable[[], None], is_planned: bool) -> int | None:
    """Returns what `remember` takes, if the recorder can use this operator's plans."""
    cuda_table = table()
    if cuda_table is None:
        register()
        return None
    functions, dependences = cuda_table.stable_functions, dependences_of(name) if is_planned else b""
    functor = cuda_table.register_behind(
        name, register, lambda ours, own: recorder.intercept(functions, ours, own, dependences)
    )
    return functor if dependences else None


def remember(functor: int, plan: Plan | None) -> None:
    """For the call that is being served."""
    if plan is None:
        recorder.remember_plan(functor, None, 0)
    else:
        probes = (recorder.Probe * len(plan))(
            *(recorder.Probe(*probe, parameter) for parameter, probe in plan)
        )
        recorder.remember_plan(functor, probes, len(plan))
