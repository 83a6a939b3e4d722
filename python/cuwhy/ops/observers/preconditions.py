"""From a broken rule to a finding, and to the exception that a GPU would give."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from cuwhy.bundles import saving
from cuwhy.native import core, frames
from cuwhy.ops import errors
from cuwhy.ops.rules.table import LABEL, Rule, Violation, read
from cuwhy.provenance import names, samples

PUBLIC_NAMES = {"cross_entropy_loss": "cross_entropy", "nll_loss_nd": "nll_loss"}
GPU_BEHAVIOUR = {
    errors.DEVICE_ASSERT: "a GPU reports this at a later, unrelated call, or in some versions not at all",
    errors.ILLEGAL_ADDRESS: "the kernel does not check this: a GPU may fail later, or give wrong values",
}


def enforce(operator: str, rules: list[Rule], arguments: dict[str, Any], stack: Any = None) -> None:
    """`stack` is where the operator was called, if that is not here."""
    for rule in rules:
        found = rule(arguments)
        if found is not None:
            raise report(operator, found, saving.Call(operator, arguments), stack)


def statement(found: Violation, evidence: dict[str, Any]) -> str:
    name, position = evidence["tensor"], evidence.get("index")
    if position is None:
        verb = "is on" if found.cause == "wrong-device" else "has"
        return f"`{name}` {verb} {found.value}, but {found.expected}"
    return f"{name}{position or ''} is {found.value}, but {found.expected}"


def add_origins(found: Violation, evidence: dict[str, Any], notes: list[str]) -> None:
    """Puts the evidence in the program's own terms, as far as they can be found."""
    tensor, position = found.tensor, found.position
    module = names.module_path(sys._getframe())
    source = core.nan_origin(tensor.data_ptr()) if found.value == "nan" else None
    if source is not None:
        story, evidence["origin_stack"] = source
        notes.append(f"{story}; the origin is that line")
    elif tensor.is_cuda:
        evidence["origin_stack"] = core.allocation_stack(tensor.data_ptr())
    if module is not None:
        notes.append(f"the operator was called by {module}")
    if position is None:
        return
    variable = names.variable_for(tensor, position)
    if variable is not None:
        name, tensor, position = variable
        evidence.update(tensor=name, index=list(position))
    origin = samples.trace(read(tensor), position, is_label=found.cause == LABEL)
    if origin is not None:
        evidence.update(sample=origin.sample, files=origin.files)
        notes += origin.notes
        found.help = origin.help or found.help


def report(operator: str, found: Violation, call: saving.Call, stack: Any = None) -> Exception:
    if operator.startswith("aten::"):
        operator = core.outermost_operator() or operator
    name = operator.rpartition("::")[2]
    notes = [f"{found.count} of its {found.tensor.numel()} values are invalid"] if found.count > 1 else []
    evidence: dict[str, Any] = {"tensor": found.argument, "value": found.value}
    if found.position is not None:
        evidence["index"] = list(found.position)
    # The search meets the program's own objects, and none of them may cost us the finding.
    with contextlib.suppress(Exception):
        add_origins(found, evidence, notes)
    cause = statement(found, evidence)
    finding = {
        "code": found.code,
        "message": f"`{PUBLIC_NAMES.get(name, name)}` {found.problem}",
        "operator": operator,
        "causes": [{"id": found.cause, "confidence": "proved", "message": cause, "evidence": [evidence]}],
        "notes": [*notes, GPU_BEHAVIOUR[found.on_gpu]],
        "help": found.help,
    }
    if stack or not frames.install():
        finding["stack"] = stack or frames.python_stack(sys._getframe())
    saving.record(finding, call)
    return errors.cuda_error(found.on_gpu, cause)
