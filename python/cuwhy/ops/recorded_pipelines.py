"""The pipelines under `cuwhy record`. Only operators that have rules pass through one."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Iterable

from cuwhy.compat import cuda
from cuwhy.compat.features import tell_of_loss
from cuwhy.native import recorder
from cuwhy.native.facts import error_text, fact
from cuwhy.ops import modes
from cuwhy.ops.call import Arguments, OpCall, Pipeline, base_name, proceed
from cuwhy.ops.observers import on_device
from cuwhy.ops.rules import sparse
from cuwhy.ops.rules.requirement import Requirement
from cuwhy.ops.rules.table import NOT_PLANNED, NOT_RECORDED, RULES, Rule, rules_for

Requirer = Callable[[OpCall], Iterable[Requirement]]


class Nesting(threading.local):
    is_tested = False  # The operators that a tested one calls would only repeat its test.


nesting = Nesting()


def is_gpu_fault(error: Exception) -> bool:
    return "CUDA error" in str(error)


def start_tests(require: Requirer, call: OpCall) -> list[int]:
    tickets = []
    try:
        for requirement in require(call):
            tickets.append(on_device.start_test(requirement, call.signature.name))
    except Exception as error:
        # The operator itself will tell of a fault, of a lack of memory, or of an argument that it refuses.
        if not isinstance(error, (RuntimeError, AttributeError, TypeError, IndexError)):
            tell_of_loss(fact("feature.preconditions"), fact("feature.failed", error=error_text(error)))
    return tickets


def after_tests(tickets: list[int], run: Callable[..., Any], args: Iterable[Any], kwargs: Arguments) -> Any:
    if not tickets:
        return run(*args, **kwargs)
    nesting.is_tested = True
    try:
        return run(*args, **kwargs)
    except Exception as error:
        for ticket in [] if is_gpu_fault(error) else filter(None, tickets):
            recorder.withdraw_test(ticket)
        raise
    finally:
        nesting.is_tested = False


def on_gpu(require: Requirer, call: OpCall) -> Any:
    return after_tests([] if nesting.is_tested else start_tests(require, call), proceed, [call], {})


def by_rules(rules: list[Rule] | None, call: OpCall) -> list[Requirement]:
    arguments = call.with_defaults()
    rules = rules_for(call.signature.base_name, arguments) if rules is None else rules
    return [requirement for rule in rules for requirement in rule(arguments)]


def by_structure(call: OpCall) -> list[Requirement]:
    tensors = [
        each for each in call.signature.tensors_in(call.arguments) if each[0] not in call.signature.outputs
    ]
    return [requirement for name, tensor in tensors for requirement in sparse.structure(name, tensor)]


def pipeline_for(require: Requirer) -> Pipeline:
    return Pipeline([], functools.partial(on_gpu, require))


AROUND_FUNCTIONS = pipeline_for(functools.partial(by_rules, None))


def on_import(namespace: str) -> None:
    if not modes.can_keep_kernels():
        modes.wrap_namespace(namespace, set(RULES) - NOT_RECORDED, AROUND_FUNCTIONS)


def on_cuda_start(namespace: str) -> None:
    if not modes.can_keep_kernels():
        return
    from cuwhy.compat import dispatcher, own_kernels
    from cuwhy.ops.executors.coverage import SPARSE_IN_CUSPARSE, SPARSE_KEYS
    from cuwhy.ops.intercept.dispatcher import Kernel, has_preconditions
    from cuwhy.ops.intercept.native import register_behind_recorder
    from cuwhy.ops.intercept.planned import PlannedKernel

    def for_dense(schema: Any) -> list[Pipeline]:
        return [pipeline_for(functools.partial(by_rules, rules_for(schema.base_name, schema.parameters)))]

    if namespace == "aten":
        modes.check_batched_tables(AROUND_FUNCTIONS, in_graphs=True)
    keep = own_kernels.keeper()
    with dispatcher.registrar(namespace) as add:
        for name in cuda.operator_names():
            if not name.startswith(namespace + "::"):
                continue
            if has_preconditions(name) and base_name(name) not in NOT_RECORDED:
                own = keep(name, "CUDA")
                run, is_planned = Kernel(name, own, for_dense).run, base_name(name) not in NOT_PLANNED
                planned = PlannedKernel(name, own, run)
                register = functools.partial(add, name, "CUDA", planned.run if is_planned else run)
                planned.functor = register_behind_recorder(name, register, is_planned)
            for key in SPARSE_KEYS if base_name(name) in SPARSE_IN_CUSPARSE else ():
                if dispatcher.has_kernel(name, key):
                    add(name, key, Kernel(name, keep(name, key), lambda _: [pipeline_for(by_structure)]).run)
