"""Revises a broken rule's advice by where its value came from. No advice is better than wrong advice."""

from __future__ import annotations

import contextlib

from torch import Tensor

from cuwhy.native.facts import Fact, fact
from cuwhy.ops import memory
from cuwhy.ops.rules import advice, integer_types
from cuwhy.ops.rules.requirement import LABEL, Bounds, Violation
from cuwhy.provenance import misspellings, vocabulary
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.sources import collation, entries, tables

NANS_AS_INTEGERS = (-(2**63), -(2**31))
SHORTEST_COUNT = 16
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
    bad = [key for key in keys if not 0 <= key < classes and key != bounds.ignored]
    if bad == [label] and len(keys) >= 10 * classes and 0 in keys:
        is_guess = fact("row.by-rarity") in origin.notes
        return notes, [fact("advice.check-guessed-row") if is_guess else fact("advice.correct-row")]
    values, samples = {label, *keys}, len(keys)
    if not keys and origin.batch and origin.batch.collate and origin.batch.is_numbered and origin.part:
        more = collation.more_values(origin.batch, origin.part).values()
        values, samples = values.union(*(each.unique().tolist() for each in more)), len(more)
    is_mask = found.requirement.tensor.dim() > 2
    return notes, advice.for_label_values(
        list(map(int, values)), samples, is_mask, classes, bounds.ignored
    ) if samples else found.help


def look_for_misspelling(found: Violation, origin: Origin) -> list[Fact]:
    if found.requirement.cause == LABEL:
        # The file may be in any state by now.
        with contextlib.suppress(Exception):
            return misspellings.explain(origin, int(str(found.value)), found.requirement.problem["count"])
    return []


def advises_truncating(found: Violation) -> bool:
    return any(each["fact"] == "advice.truncate" for each in found.help)


def holds_positions(found: Violation) -> bool:
    """By the embedding's name, or because the row counts up to the bad value."""
    return vocabulary.holds_positions() or counts_up(memory.read(found.requirement.tensor), found.position)


def counts_up(values: Tensor, position: tuple[int, ...] | None) -> bool:
    if not position or position[-1] < SHORTEST_COUNT:
        return False
    row = values[position[:-1]][: position[-1] + 1]
    return int(row[0]) <= 2 and bool((row[1:] == row[:-1] + 1).all())


def allowing_for_positions(help: list[Fact], origin: Origin, rows: int) -> list[Fact]:
    """A decoder's position passes its table by just one, and comes from no sample."""
    grows = fact("advice.grow-embedding", id=rows, needed=rows + 1)
    is_in_doubt = grows in help and not origin.sample and not origin.files
    return [fact("advice.position-or-id", needed=rows + 1)] if is_in_doubt else help


def for_row(found: Violation, origin: Origin, id_: int, rows: int) -> vocabulary.Meaning:
    """Of an embedding."""
    notes = vocabulary.table_size(rows)
    if advises_truncating(found):
        return notes, found.help
    if holds_positions(found):
        return notes, [fact("advice.fewer-positions", rows=rows)]
    meaning, help = vocabulary.token(id_, rows, "input_ids" in (origin.element or [""])[0])
    # It goes before the advice on padding, since a new padding token needs a row too.
    origin.help = help or origin.help
    return meaning + notes, allowing_for_positions(found.help, origin, rows)


def revise(found: Violation, origin: Origin) -> list[Fact]:
    """Returns notes on what the value means."""
    requirement, notes = found.requirement, []
    if any(each["fact"] in integer_types.ADVICE for each in found.help):
        return []
    found.help = [each for each in found.help if origin.is_data or each["fact"] not in ABOUT_THE_DATA]
    help, bounds = (
        [each for each in found.help if not origin.is_non_finite or each["fact"] != "advice.diverged"],
        requirement.offenders,
    )
    if isinstance(bounds, Bounds) and not requirement.tensor.is_floating_point():
        value, size = int(str(found.value)), int(bounds.high) + 1
        if value in NANS_AS_INTEGERS:
            notes, help = [fact("value.was-nan")], []
        elif requirement.cause == LABEL:
            notes, help = for_label(found, origin, bounds, value)
        elif requirement.indexes_a_table and value >= size:
            notes, help = for_row(found, origin, value, size)
    found.help = origin.help or help
    return notes
