"""Revises a broken rule's advice by where its value came from. No advice is better than wrong advice."""

from __future__ import annotations

import torch

from cuwhy.native.facts import Fact, fact
from cuwhy.ops import memory
from cuwhy.ops.rules import advice
from cuwhy.ops.rules.requirement import LABEL, Bounds, Violation
from cuwhy.provenance import vocabulary
from cuwhy.provenance.samples import Origin
from cuwhy.provenance.sources import entries, tables

ABOUT_THE_DATA = {"advice.grow-embedding", "advice.indices-count-from-one"}


def for_label(found: Violation, origin: Origin, bounds: Bounds, label: int) -> vocabulary.Meaning:
    classes = int(bounds.high) + 1
    if not origin.is_data:
        return [], advice.for_labels(
            memory.read(found.requirement.tensor), classes, bounds.ignored, is_data=False
        )
    notes = vocabulary.class_count(classes) if classes <= label < 2 * classes + 8 else []
    if origin.batch is not None and origin.batch.is_numbered:
        dataset, index = entries.innermost(origin.batch.dataset(), origin.batch.samples[origin.row])
        folders, help = vocabulary.folder(dataset, index, label, classes)
        if folders:
            return folders + notes, help
    keys = [key for key in origin.column if key != tables.EMPTY]
    if keys.count(label) == 1 and len(keys) >= 10 * classes and 0 in keys and label != -1:
        return notes, [fact("advice.correct-row")]
    return notes, advice.for_labels(
        torch.tensor(keys, device="cpu"), classes, bounds.ignored
    ) if keys else found.help


def revise(found: Violation, origin: Origin) -> list[Fact]:
    """Returns notes on what the value means."""
    requirement, notes = found.requirement, []
    help = [each for each in found.help if origin.is_data or each["fact"] not in ABOUT_THE_DATA]
    bounds = requirement.offenders
    if isinstance(bounds, Bounds) and not requirement.tensor.is_floating_point():
        value, size = int(str(found.value)), int(bounds.high) + 1
        if requirement.cause == LABEL:
            notes, help = for_label(found, origin, bounds, value)
        elif requirement.indexes_a_table and value >= size:
            is_position = any(each["fact"] == "advice.truncate" for each in help)
            notes, better = (
                vocabulary.token(value, size, "input_ids" in (origin.part or ""))
                if not is_position
                else ([], [])
            )
            notes, help = notes + vocabulary.table_size(size), better or help
    found.help = origin.help or help
    return notes
