"""Tests the rules on what is known. For a bad value from a batch, it finds all samples that have one."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch
from torch import Tensor

from cuwhy.compat import loader as loaders
from cuwhy.compat.features import feature
from cuwhy.native import core
from cuwhy.native.facts import Fact, fact
from cuwhy.ops import memory
from cuwhy.ops.call import OpCall
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules import sparse
from cuwhy.ops.rules.requirement import INDEX, LABEL, Bounds, Requirement, Violation, first
from cuwhy.ops.rules.table import Rule
from cuwhy.provenance import containers, names, row_notes, samples
from cuwhy.provenance.sources import file_lists, loading, rows
from cuwhy.scan import epochs, guessing, knowledge, passes

MOST_LISTED = 1000

# The places, the storages, and the samples' values, that have a finding.
_blamed: set[Any] = set()


class Test:
    """A broken rule, as it applies to the batches themselves."""

    def __init__(self, found: Violation, origin: samples.Origin, values: Tensor) -> None:
        assert isinstance(found.requirement.offenders, Bounds) and origin.part is not None
        self._bounds: Bounds = found.requirement.offenders
        self._path, self._shift = generic_name(origin.part), origin.shift
        self._dtype = values.dtype
        wrong = self._bounds(values)
        bad = set() if wrong is None else set(values[wrong].unique().tolist())
        # The program maps some values to others on the way, such as 255 to the one that its loss ignores.
        self.excused: set[float] = set()
        for batch in loading.latest:
            for _, tensor, wrong in self._offenders(batch.tensors):
                self.excused.update(set((tensor + self._shift)[wrong].unique().tolist()) - bad)
            if origin.batch and batch.samples is origin.batch.samples:
                break

    def _offenders(self, parts: Any) -> Iterator[tuple[containers.Part, Tensor, Tensor]]:
        for part in parts:
            if type(part.value) is Tensor and generic_name(part.name) == self._path:
                tensor = part.value.to(self._dtype)
                wrong = self._bounds(tensor + self._shift if self._shift else tensor)
                if wrong is not None and wrong.any():
                    yield part, tensor, wrong

    def bad_rows(self, batch: Any, rows: int) -> Iterator[tuple[int | None, containers.Part, Tensor]]:
        """With a mask of the bad elements. The row is None if the batch does not keep its samples apart."""
        for part, tensor, wrong in self._offenders(containers.parts_of("batch", batch, loading.BATCH_DEPTH)):
            for value in self.excused:
                wrong &= tensor + self._shift != value
            place = part.row_among(rows) if tensor.shape[:1] != (rows,) or part.record else None
            if place is None and tensor.shape[:1] == (rows,):
                yield from (
                    (row, part, wrong) for row in wrong.reshape(rows, -1).any(1).nonzero().flatten().tolist()
                )
            elif wrong.any():
                yield place and place.number, part, wrong


def generic_name(name: str) -> str:
    """The samples of a batch that is a list have one name."""
    head, bracket, rest = name.partition("]")
    return name if not rest else head.rstrip("0123456789") + bracket + rest


def bad_samples_of(source: passes.Source, test: Test) -> tuple[list[Any], int]:
    """A pass of its own, since the model sees only some batches. Also gives how many samples there are."""
    bad = []
    seen: set[Any] = set()
    for loaded, _, _ in epochs.of_all_ranks(source.loader):
        seen.update(loaded.samples or loaded.places)
        size = epochs.samples_in(loaded, source.loader)
        for row in dict.fromkeys(row for row, _, _ in test.bad_rows(loaded.batch, size)):
            if row is not None:
                bad.append((loaded.samples or loaded.places)[row])
    return list(dict.fromkeys(bad)), len(seen)


def evidence_for(source: passes.Source, test: Test, sample: Any) -> dict[str, Any]:
    """Loads it by itself, which tells its own files."""
    evidence: dict[str, Any] = {"sample": str(sample)}
    dataset, collate = source.loader.dataset, source.loader.collate_fn
    with contextlib.suppress(Exception):
        key = file_lists.key_of(dataset, [sample], file_lists.from_now())
        batch = loading.Batch([], [sample], key, loading.weakly(dataset))
        _, part, wrong = next(test.bad_rows(loaders.fetch_with(dataset, collate, [sample]), 1))
        position = first(wrong)
        value, within = part.value[position].item(), samples.flat_position(wrong.shape, position)
        origin = samples.origin_in(batch, 0, part.name, part.value.squeeze(0), within, value, is_brief=True)
        evidence.update(value=names.value_text(value), **origin.evidence())
    return evidence


def long_samples_of(source: passes.Source, limit: int) -> tuple[list[dict[str, Any]], int]:
    found = {}
    seen: set[Any] = set()
    for loaded, _, _ in epochs.of_all_ranks(source.loader):
        numbers, lengths = (
            loaded.samples or loaded.places,
            samples.lengths_in(loading.tensors_of(loaded.batch)),
        )
        seen.update(numbers)
        found.update(
            {
                number: length
                for number, length in zip(numbers, [] if lengths is None else lengths.tolist())
                if length > limit
            }
        )
    evidence: list[dict[str, Any]] = []
    for number in sorted(found):
        origin = samples.Origin(str(number))
        with contextlib.suppress(Exception):
            row_notes.add_row(
                origin,
                rows.of_sample(source.loader.dataset, number) if len(evidence) < MOST_LISTED else None,
                0,
                is_brief=True,
            )
        evidence.append({"value": str(found[number] - 1), **origin.evidence()})
    return evidence, len(seen)


def source_of(origin: samples.Origin) -> passes.Source | None:
    dataset = origin.batch and origin.batch.dataset()
    return next((each for each in passes.job.sources.values() if each.loader.dataset is dataset), None)


def other_samples(
    found: Violation, origin: samples.Origin, values: Tensor
) -> tuple[list[dict[str, Any]], Fact]:
    source = source_of(origin)
    if source is not None and origin.longest_allowed:
        long, among = long_samples_of(source, origin.longest_allowed)
        note = fact("scan.long-samples", count=len(long), among=among, limit=origin.longest_allowed)
        return [each for each in long if each["sample"] != origin.sample][: MOST_LISTED - 1], note
    if source is None or origin.part is None or not isinstance(found.requirement.offenders, Bounds):
        return [], fact("scan.maybe-others")
    test = Test(found, origin, values)
    # Then the limit is another in each batch.
    if test.excused and found.requirement.cause == INDEX and not found.requirement.indexes_a_table:
        return [], fact("scan.maybe-others")
    bad, among = bad_samples_of(source, test)
    others = sorted(
        (each for each in bad if str(each) != origin.sample), key=lambda each: (type(each) is str, each)
    )
    note = (
        fact("scan.bad-samples", count=len(others) + 1, among=among)
        if others
        else fact("scan.only-sample", among=among)
    )
    return [evidence_for(source, test, each) for each in others[: MOST_LISTED - 1]], note


def blame(call: OpCall, found: Violation, is_guessed: bool) -> None:
    requirement = found.requirement
    place = (
        call.signature.name,
        requirement.argument,
        *((each["file"], each["line"]) for each in core.stack()),
    )
    storage = names.storage_address(requirement.tensor) if requirement.tensor.is_cuda else None
    # A size may come from a guess, but the number of classes or of an embedding's rows does not.
    has_fixed_limit = requirement.cause == LABEL or requirement.indexes_a_table
    is_doubtful = is_guessed or (guessing.state.has_spread and not has_fixed_limit)
    if (
        place in _blamed
        or storage in _blamed
        or (is_doubtful and requirement.cause == INDEX and not has_fixed_limit)
    ):
        _blamed.update([storage] if storage and place in _blamed else [])
        return
    values = memory.read(requirement.tensor)
    origin = preconditions.origin_of(found) if found.position is not None else None
    origin = origin if origin and origin.sample else None
    culprit = origin and (str(origin.sample), found.value)
    if (is_doubtful and origin is None) or culprit in _blamed:
        return
    _blamed.update(filter(None, (place, storage, culprit)))
    finding = preconditions.describe(found, call.signature.name)
    if origin is not None:
        with feature(fact("feature.scan-census")):
            others, note = other_samples(found, origin, values)
            finding["causes"][0]["evidence"] += others
            finding["notes"].insert(0, note)
            _blamed.update((each["sample"], each.get("value")) for each in others)
    if is_guessed:
        finding["causes"][0]["confidence"] = "likely"
        finding["notes"].append(fact("scan.by-guess"))
    core.log_finding(finding)


def requirements_of(
    call: OpCall, rules: list[Rule], tensors: list[tuple[str, Tensor]]
) -> Iterator[Requirement]:
    arguments = call.with_defaults()
    for rule in rules:
        yield from rule(arguments)
    for name, tensor in tensors:
        if tensor.layout is not torch.strided and name not in call.signature.outputs:
            yield from sparse.structure(name, tensor)


def breaks_a_rule(call: OpCall, rules: list[Rule], tensors: list[tuple[str, Tensor]]) -> bool:
    """If so, the call must not be computed. The program goes on, so that its other faults are found too."""
    for requirement in requirements_of(call, rules, tensors):
        tested = requirement.tensor if requirement.total is None else requirement.total.of
        level = knowledge.of(tested) if requirement.offenders or requirement.total else knowledge.KNOWN
        found = requirement.violation() if level <= knowledge.GUESSED else None
        if found is not None:
            counts = [
                each for _, each in tensors if knowledge.is_dense(each) and not each.is_floating_point()
            ]
            blame(call, found, max(level, *map(knowledge.of, counts), knowledge.KNOWN) > knowledge.KNOWN)
            return True
    return False
