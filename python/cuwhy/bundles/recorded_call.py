"""After a fault on a GPU, tests the kept batch against what the failed call required. It needs no GPU."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from cuwhy.bundles import saved
from cuwhy.native import core
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules import indices, labels, values
from cuwhy.ops.rules.requirement import Requirements, Violation
from cuwhy.provenance import samples
from cuwhy.provenance.sources import loading


def requirements_of(terms: dict[str, Any], tensor: Tensor) -> Requirements:
    """From the `terms` that they had in the recorded process."""
    if terms["rule"] == "probabilities":
        return values.binary_targets(tensor.double())
    # Labels are often loaded as floats and cast later, but such a tensor holds whole numbers.
    if tensor.is_complex() or not bool((tensor.long() == tensor).all()):
        return []
    if terms["rule"] == "rows":
        return indices.rows(tensor.long(), terms["limit"])
    return labels.within_classes("target", tensor.long(), terms["limit"], terms["ignored"])


def violation_in(call: dict[str, Any], tensor: Tensor) -> Violation | None:
    return next((requirement.violation() for requirement in requirements_of(call, tensor)), None)


def candidates(call: dict[str, Any], batch: saved.SavedBatch) -> dict[str, Tensor]:
    """Those with as many elements as the call was given, else those that it may have had a slice of."""
    tensors = {saved.name_of(path): tensor for path, tensor in batch.tensors() if tensor is not None}
    count = call["elements"]
    same = {name: tensor for name, tensor in tensors.items() if tensor.numel() == count}
    return same or {name: tensor for name, tensor in tensors.items() if count < tensor.numel() <= 2 * count}


def cause_of(found: Violation, name: str, batch: saved.SavedBatch, notes: list[Any]) -> dict[str, Any]:
    position = found.position or ()
    evidence: dict[str, Any] = {"tensor": name, "index": list(position), "value": found.value}
    if batch.samples is not None:
        loading.save_files(loading.key_of(batch, batch.samples), batch.files)
        loading.remember(batch.outline(), batch, batch.samples)
        origin = samples.trace(found.requirement.tensor, position, is_label=False)
        if origin is not None:
            evidence.update(sample=origin.sample, files=origin.files)
            notes += origin.notes
    return preconditions.cause_of(found, evidence)


def replay(stem: str) -> None:
    manifest, batches = saved.read(stem)
    call, step = manifest["call"], manifest["step"]
    # An earlier batch got through this call. A tensor that broke the rule there too is not its argument,
    # or is changed on the way.
    cleared = {
        name
        for batch in batches
        if batch.step < step and batch.dataset == batches[0].dataset
        for name, tensor in candidates(call, batch).items()
        if violation_in(call, tensor)
    }
    tensors = candidates(call, batches[0]) if batches[0].step == step else {}
    broken = {name: violation_in(call, tensor) for name, tensor in tensors.items() if name not in cleared}
    suspects = [(name, found) for name, found in broken.items() if found is not None]
    if not suspects:
        return
    notes: list[Any] = []
    # What the program did to the batch before the call is unknown, so nothing here is proved.
    confidence = "likely" if len(suspects) == 1 else "possible"
    causes = [
        {**cause_of(found, name, batches[0], notes), "confidence": confidence} for name, found in suspects
    ]
    first = suspects[0][1]
    broken_rule = {"code": first.requirement.code, "message": first.requirement.problem}
    core.log_finding({**broken_rule, "causes": causes, "notes": notes, "help": first.help})
