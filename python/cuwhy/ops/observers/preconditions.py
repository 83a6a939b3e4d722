"""From a broken rule to a finding, and to the exception that a GPU would give."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any, Callable, Iterable

from cuwhy.bundles import saving
from cuwhy.native import core, frames
from cuwhy.native.facts import Fact, fact
from cuwhy.ops import errors, memory
from cuwhy.ops.call import Arguments, OpCall, Pipeline, proceed
from cuwhy.ops.rules import remedies, sparse
from cuwhy.ops.rules.requirement import LABEL, Requirements, Violation
from cuwhy.ops.rules.table import rules_for
from cuwhy.provenance import names, origins, samples
from cuwhy.provenance.origin import Origin

PUBLIC_NAMES = {
    "cross_entropy_loss": "cross_entropy",
    "nll_loss_nd": "nll_loss",
    "cross_entropy_forward": "LigerCrossEntropyLoss",
    "fused_linear_cross_entropy_forward": "LigerFusedLinearCrossEntropyLoss",
}
GPU_BEHAVIOUR = {
    errors.ILLEGAL_ADDRESS: fact("gpu.does-not-check"),
    errors.MISALIGNED: fact("gpu.misaligned"),
}


def first_violation(
    rules: Iterable[Callable[[Arguments], Requirements]], arguments: Arguments
) -> Violation | None:
    violations = (requirement.violation() for rule in rules for requirement in rule(arguments))
    return next(filter(None, violations), None)


def enforce(call: OpCall) -> None:
    arguments = call.with_defaults()
    found = first_violation(rules_for(call.signature.base_name, arguments), arguments)
    if found is not None:
        raise report(found, saving.Call(call.signature.name, arguments), call.stack)


def enforce_sparse_structure(call: OpCall) -> None:
    for name, tensor in call.signature.tensors_in(call.arguments):
        for requirement in [] if name in call.signature.outputs else sparse.structure(name, tensor):
            found = requirement.violation()
            if found is not None:
                raise report(
                    found, saving.Call(call.signature.name, {name: tensor}, saving.SPARSE_COORDINATES)
                )


def enforce_unless_captured(call: OpCall) -> None:
    if core.thread_mode() == core.EAGER:
        enforce(call)


AROUND_FUNCTIONS = Pipeline([enforce_unless_captured], proceed)


def cause_of(found: Violation, evidence: dict[str, Any]) -> dict[str, Any]:
    name, position, expected = evidence["tensor"], evidence.get("index"), found.requirement.expected
    if position is not None:
        message = fact("element.is", name=name, position=position or "", value=found.value, expected=expected)
    elif found.requirement.cause == "wrong-device":
        message = fact("tensor.is-on", name=name, value=found.value, expected=expected)
    else:
        message = fact("tensor.has", name=name, value=found.value, expected=expected)
    return {"id": found.requirement.cause, "confidence": "proved", "message": message, "evidence": [evidence]}


def name_element(found: Violation, origin: Origin, evidence: dict[str, Any]) -> None:
    """By the user's variable, else by the batch's key, else by a library's variable."""
    tensor, position, here = found.requirement.tensor, found.position or (), sys._getframe()
    named = names.variable_for(tensor, position, [names.users_frame(here)])
    if named is None and origin.element is not None:
        key = re.search(r"(?:\['|\.)(\w+)(?:'\])?$", origin.element[0])
        named = key and (key.group(1), origin.element[1])
    named = named or names.variable_for(tensor, position, names.library_frames(here))
    if named:
        evidence.update(tensor=named[0], index=list(named[1]))
    elif tensor.dim() == 3 and tensor.shape[1] == 1 and origin.element and origin.element[1] == position[::2]:
        # `nll_loss` gives a sequence's labels a further axis.
        evidence["index"] = list(position[::2])


def origin_of(found: Violation) -> Origin:
    requirement = found.requirement
    if found.origin is None:
        found.origin = origins.trace(
            requirement.tensor,
            memory.read(requirement.tensor),
            found.position or (),
            requirement.cause == LABEL,
        )
        is_position = (
            requirement.indexes_a_table
            and (not found.origin.is_data or not found.origin.sample)
            and (remedies.advises_truncating(found) or remedies.holds_positions(found))
        )
        with contextlib.suppress(Exception):
            # The first bad position is as far along as a sequence may go.
            found.origin = (
                is_position and found.position and samples.longer_than(found.position[-1])
            ) or found.origin
    return found.origin


def explain(found: Violation, evidence: dict[str, Any], notes: list[Fact]) -> Origin:
    """Puts the evidence in the program's own terms, as far as they can be found."""
    tensor = found.requirement.tensor
    module = names.module_path(sys._getframe())
    if tensor.is_cuda:
        evidence["origin_stack"] = core.allocation_stack(tensor.data_ptr())
    if module is not None:
        notes.append(fact("operator.called-by", module=module))
    if found.position is None:
        return Origin()
    origin = origin_of(found)
    spelling = remedies.look_for_misspelling(found, origin)
    evidence.update(origin.evidence())
    if origin.is_non_finite:
        evidence["origin_stack"] = origin.trail[-1].get("stack", [])
    notes += origin.notes
    with contextlib.suppress(Exception):
        name_element(found, origin, evidence)
        notes += remedies.revise(found, origin)
    found.help = spelling + found.help
    return origin


def evidence_of(found: Violation) -> dict[str, Any]:
    evidence: dict[str, Any] = {"tensor": found.requirement.argument, "value": found.value}
    return evidence if found.position is None else {**evidence, "index": list(found.position)}


def finding_of(
    found: Violation, operator: str, evidence: dict[str, Any], notes: list[Fact]
) -> dict[str, Any]:
    requirement, name = found.requirement, operator.rpartition("::")[2]
    how_many = fact("values.invalid", count=found.count, among=requirement.tensor.numel())
    return {
        "code": requirement.code,
        "message": fact(
            "operator.problem", operator=PUBLIC_NAMES.get(name, name), problem=requirement.problem
        ),
        "operator": operator,
        "causes": [cause_of(found, evidence)],
        "notes": [how_many, *notes] if found.count > 1 else notes,
        "help": found.help,
    }


def describe(found: Violation, operator: str) -> dict[str, Any]:
    """The finding, with all that the running program can tell."""
    if operator.startswith("aten::"):
        operator = core.outermost_operator() or operator
    evidence = evidence_of(found)
    notes: list[Fact] = []
    # The search meets the program's own objects, and none of them may cost us the finding.
    origin = Origin()
    with contextlib.suppress(Exception):
        origin = explain(found, evidence, notes)
    notes += filter(None, [GPU_BEHAVIOUR.get(found.requirement.on_gpu)])
    return {**finding_of(found, operator, evidence, notes), "trail": origin.trail}


def report(found: Violation, call: saving.Call, stack: Any = None) -> Exception:
    """`stack` is where the operator was called, if that is not here."""
    requirement, finding = found.requirement, describe(found, call.operator)
    if stack or not frames.install():
        finding["stack"] = stack or frames.python_stack(sys._getframe())
    if requirement.on_gpu == errors.MISALIGNED:
        saving.log_without_bundle(finding, fact("bundle.no-addresses"))
    else:
        saving.log(finding, call)
    return errors.cuda_error(requirement.on_gpu, finding["causes"][0]["message"])
