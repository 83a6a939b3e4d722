"""Words a rule that was broken on a GPU, and looks for its value in the kept batches. It needs no GPU."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor

from cuwhy.boot import opened
from cuwhy.bundles import replaying, saved
from cuwhy.native import core
from cuwhy.native.facts import Fact, fact
from cuwhy.ops.memory import product
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules import remedies
from cuwhy.ops.rules.advice import Advice, for_labels
from cuwhy.ops.rules.requirement import LABEL, Requirement, Violation
from cuwhy.provenance import neighbours, samples, token_files
from cuwhy.provenance.names import position_of
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.sources import file_lists, loading


class Window:
    """The values that the GPU saved, around the first bad one."""

    def __init__(self, rule: dict[str, Any], data_path: str, shape: list[int], is_float: bool) -> None:
        dtype = "float64" if is_float else "int64"
        self.total, self.first, self.start = product(shape), rule["first"], rule["first_saved"]
        count = min(self.total - self.start, rule["data"]["size"] // 8)
        contents = {"offset": rule["data"]["offset"], "size": 8 * count}
        flat = {"dtype": dtype, "shape": [count], "strides": [1], "device": "cpu", "contents": contents}
        with open(data_path, "rb") as file:
            self.flat: Tensor = replaying.Decoder(file).value({"tensor": flat})
        self.values = self.flat.view(shape) if count == self.total else self.flat
        self.at = self.first - self.start
        self.value = self.flat[self.at].item()
        self.is_from_batch: bool = rule["is_from_batch"]
        repeats = (
            neighbours.equal(self.flat, self.flat[self.at]).sum() if count == self.total else rule["count"]
        )
        self.position = position_of(self.first, shape)
        self.use = neighbours.Use(shape, self.position, int(repeats))

    def is_a_range(self) -> bool:
        return len(self.flat) > neighbours.LEAST_COMPARED and bool(
            (self.flat[1:] - self.flat[:-1] == 1).all()
        )


def may_be_joined(batch: saved.SavedBatch, values: Tensor) -> bool:
    """Whether the batch has uneven lengths that add up to theirs, as for CTC's targets."""
    return any(
        each.shape == values.shape
        and each.dtype in (torch.int32, torch.int64)
        and not each.equal(values.to(each.dtype))
        and int(each.sum()) == len(values)
        and int(each.min()) == 0
        for _, each in batch.tensors()
        if each is not None
    )


def trace(
    batch: saved.SavedBatch, values: Tensor, position: tuple[int, ...], is_label: bool
) -> Origin | None:
    numbers = batch.samples or list(batch.places or ())
    if not numbers:
        return None
    loading.latest.clear()
    loading.remember(batch.outline(), batch, batch.samples or [], file_lists.just_now(), batch.places or ())
    file_lists.save_files(loading.latest[-1].key, batch.files)
    if batch.collator is None:
        return samples.trace(values, position, is_label)
    loaded = loading.latest[-1]
    origin = samples.by_files(loaded, values, position) or samples.by_cells(loaded, values, position)
    if origin is not None:
        return origin
    origin = samples.trace(values, position, is_label)
    if origin is None or origin.part is None or len(numbers) == 1:
        return origin
    if batch.collator_sorts:
        return Origin(notes=[fact("sample.reordered", collator=batch.collator)])
    # Time may come first, and the two rows of a graph's edges are no samples.
    if values.shape[:2] == (len(numbers),) * 2 or "edge_index" in origin.part:
        return None
    if values.dim() == 1 and may_be_joined(batch, values):
        return None
    origin.notes.append(fact("sample.if-in-order", collator=batch.collator))
    return origin


def candidates(
    batches: list[saved.SavedBatch], window: Window, is_label: bool
) -> list[tuple[saved.SavedBatch, str, Tensor]]:
    """Labels are often the ids again, perhaps shifted. So an exact copy comes first, then a fitting name."""

    def rank(number: int, name: str, tensor: Tensor) -> tuple[bool, int, bool]:
        is_copy = len(window.flat) > neighbours.LEAST_COMPARED and samples.is_source(
            tensor, window.flat, 0, False
        )
        return not is_copy, number, bool(re.search("label|target", name)) != is_label

    found = [
        (number, saved.name_of(path), tensor)
        for number, batch in enumerate(batches)
        for path, tensor in batch.tensors()
        if tensor is not None
        and not tensor.is_complex()
        and bool(neighbours.equal(tensor.double(), window.flat[window.at].double()).any())
    ]
    return [
        (batches[number], name, tensor)
        for number, name, tensor in sorted(found, key=lambda each: rank(*each))
    ]


def find_origin(
    found: Violation, window: Window, batches: list[saved.SavedBatch], evidence: dict[str, Any]
) -> Origin | None:
    for batch, name, tensor in candidates(batches, window, found.requirement.cause == LABEL):
        at = neighbours.place_of(window.flat, window.at, tensor, window.is_from_batch, window.use)
        if at is None:
            continue
        # What `arange` makes is often equal to the samples' numbers, and may even reuse their memory.
        doubts = [fact("batch.only-counts", name=name)] if window.is_a_range() else []
        if doubts and not window.is_from_batch:
            return Origin(notes=[fact("batch.untraced"), *doubts])
        position = position_of(at, tensor.shape)
        evidence.update(tensor=name, index=list(position))
        origin = trace(batch, tensor, position, is_label=False) or Origin()
        origin.notes += doubts
        return origin
    if not batches:
        return None
    untraced = Origin(notes=[fact("batch.untraced")])
    if len(window.flat) != window.total or window.total <= neighbours.LEAST_COMPARED:
        return untraced
    # The program may have added a constant.
    return (
        trace(batches[0], window.values, found.position or (), found.requirement.cause == LABEL) or untraced
    )


def for_positions(found: Violation, window: Window, origin: Origin, evidence: dict[str, Any]) -> list[Fact]:
    """A longer table would only move the fault to a longer sample."""
    grows = next((each for each in found.help if each["fact"] == "advice.grow-embedding"), None)
    if grows is None:
        return []
    rows = found.requirement.problem["count"]
    counts_up = len(window.flat) == window.total and remedies.counts_up(window.values, found.position)
    if counts_up or "position" in str(evidence.get("tensor")):
        return [fact("advice.fewer-positions", rows=rows)]
    return remedies.allowing_for_positions(found.help, origin, rows)


def replay(stem: str) -> None:
    manifest, batches = saved.read(stem)
    rule = manifest["broken_rule"]
    operator, (cause, problem, argument, expected, value), advice, on_gpu, code, shape, more = rule[
        "description"
    ]
    tensor = torch.zeros(()).expand(shape)
    requirement = Requirement(
        cause, problem, argument, tensor, expected, None, value, advice and Advice(*advice), on_gpu, code
    )
    window = None
    if "judged" in more:
        found = Violation(requirement, *more["judged"])
    elif "is_total" in more:
        found = requirement.broken_by_total(int(Window(rule, stem + ".data", [], False).value))
    else:
        window = Window(rule, stem + ".data", shape, more["is_float"])
        found = requirement.broken_by(window.values, window.position, window.value, rule["count"])
    evidence = preconditions.evidence_of(found)
    origin = Origin()
    if window:
        for path in opened.paths_in(rule["token_files"]):
            opened.append_to("token-files", path)
        origin = find_origin(found, window, batches, evidence) or origin
        token_files.search(origin, window.values, window.at)
        if origin.files and fact("batch.untraced") in origin.notes:
            origin.notes.remove(fact("batch.untraced"))
        spelling = remedies.look_for_misspelling(found, origin)
        evidence.update(origin.evidence())
        is_in_doubt = not origin.is_data or fact("batch.untraced") in origin.notes
        if is_in_doubt and advice and advice[0] == "for_labels":
            classes, ignore_index = advice[1]
            found.help = for_labels(window.values, classes, ignore_index, is_data=False)
        if not more["is_float"] and window.value in remedies.NANS_AS_INTEGERS:
            origin.notes, found.help = [*origin.notes, fact("value.was-nan")], []
        found.help = spelling + (origin.help or for_positions(found, window, origin, evidence) or found.help)
    core.log_finding(preconditions.finding_of(found, rule["operator"] or operator, evidence, origin.notes))
