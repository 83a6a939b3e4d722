"""From a bad element on the device to its source: by its lineage, and by contents where that is lost."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from torch import Tensor

from cuwhy.native import lineage
from cuwhy.native.facts import fact
from cuwhy.provenance import names, samples, token_files
from cuwhy.provenance.containers import Part
from cuwhy.provenance.lineage import operators, walking
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.sources import collation

CONSTANTS = ("fill", "zero", "masked_fill", "index_fill", "scatter", "where", "_index_put_impl")
# A value that only these have changed is the batch's, plus a constant.
SHIFTS = ("add", "sub", "copy")
GATHERING = re.compile("all_?gather|all_?to_?all|^broadcast_?$|^recv_?$")
BLENDING = re.compile(r"upsample_(bi|tri)?(linear|cubic)")


def place_in_batch(path: walking.Path) -> tuple[Part, tuple[int, ...]] | None:
    if path.upload is None or path.upload.in_batch is None:
        return None
    member, whole = path.upload.in_batch
    position = whole.position_of(path.upload.arguments["src"].address_of(path.position))
    return None if position is None else (member.part._replace(value=whole.values()), position)


def from_batch(paths: list[walking.Path], value: Any) -> Origin | None:
    """With no sample unless all paths lead to the same one."""
    found = []
    for path in paths[:8]:
        place = place_in_batch(path)
        if place and path.upload and path.upload.in_batch:
            batch = path.upload.in_batch.member.batch
            found.append((batch, *place, collation.owner_of(batch, *place) if path.first.is_sure else None))
    if not found:
        return None
    batch, part, position, owner = found[0]
    if owner is None or len({each[3] and str(each[0].samples[each[3].row]) for each in found}) > 1:
        return Origin()
    origin = samples.of_owner(batch, part.name, owner)
    origin.element = (part.name, position) if part.value[position].item() == value else None
    return origin


def by_contents(values: Tensor, position: tuple[int, ...], is_label: bool) -> Origin | None:
    origin = samples.trace(values, position, is_label)
    if origin is not None and origin.part and values.numel() == 1:
        origin.notes.append(fact("sample.by-value-alone", name=origin.part))
    return origin


def short_name(element: walking.Element) -> str:
    return walking.writer_of(element).get("operator", "").rpartition(":")[2]


def changers_on(path: walking.Path) -> list[walking.Element]:
    """The steps that changed the value, the latest first."""
    elements = path.elements()
    return [each for each, earlier in zip(elements, elements[1:]) if each.value != earlier.value]


def made_on_device(path: walking.Path, is_label: bool) -> Origin | None:
    """None if the path ends only because the work before is not remembered."""
    first = walking.writer_of(path.first)
    if BLENDING.search(first.get("operator", "") + first.get("kernel", "")):
        notes = [fact("value.computed", operator="interpolate")]
        return Origin(notes=notes, help=[fact("advice.resize-nearest")] if is_label else [], is_data=False)
    changers = list(filter(short_name, changers_on(path)))
    if changers:
        return Origin(notes=[fact("value.computed", operator=short_name(changers[0]))], is_data=False)
    name = "arange" if "arange_cuda_out" in first.get("kernel", "") else short_name(path.first)
    is_remembered = path.first.writer in walking.history.calls
    if name.rstrip("_") in CONSTANTS[: None if is_remembered else 2]:
        return Origin(notes=[fact("value.constant", operator=name)], is_data=False)
    if name and not name.startswith("cu") and (is_remembered or name.rstrip("_") not in operators.FOLLOWED):
        return Origin(notes=[fact("value.computed", operator=name)], is_data=False)
    return None


def by_lineage(paths: list[walking.Path], value: Any, is_label: bool) -> Origin | None:
    path = paths[0]
    if path.upload is None:
        return made_on_device(path, is_label)
    source = path.upload.arguments["src"].values()
    origin = (
        from_batch(paths, value)
        or by_contents(source, path.position, is_label)
        or samples.without_batch(source, path.position)
    )
    token_files.search(origin, source, samples.flat_position(source.shape, path.position))
    if path.value != value and value == value:
        origin.notes.append(
            fact("value.changed", before=names.value_text(path.value), after=names.value_text(value))
        )
        calls = [walking.history.calls.get(each.writer) for each in changers_on(path)]
        is_shift = all(
            call
            and call.schema.base_name in SHIFTS
            and len(operators.operands_in(list(call.arguments.values()))) == 1
            for call in calls
        )
        origin.shift += value - path.value
        origin.part = origin.part if is_shift else None
        origin.is_data, origin.help = False, []
        if path.value == 1 and type(path.value) is float and type(value) is int:
            origin.help = [fact("advice.clamp-cell", last=value - 1)]
    elif any(each.is_index for each in path.elements()):
        origin.notes.append(fact("value.looked-up", value=names.value_text(value)))
        origin.is_data, origin.part, origin.help = False, None, [fact("advice.check-table")]
    return origin


def trace(tensor: Tensor, values: Tensor, position: tuple[int, ...], is_label: bool) -> Origin:
    """`values` are the tensor's, on the CPU."""
    value, origin, trail = values[position].item(), None, []
    # The search meets the program's own objects, and none of them may cost us the finding.
    with contextlib.suppress(Exception):
        paths = walking.paths_from(tensor, position, value) if tensor.is_cuda else []
        trail = paths[0].trail() if paths else []
        if paths and not changers_on(paths[0]) and GATHERING.search(short_name(paths[0].first)):
            origin = by_contents(values, position, is_label) or Origin(
                notes=[fact("value.from-ranks", operator=short_name(paths[0].first))], is_data=False
            )
        elif paths:
            origin = by_lineage(paths, value, is_label)
    story = lineage.non_finite_story(tensor.data_ptr()) if value - value != 0 else None
    if story is not None and (origin is None or not origin.sample):
        origin = Origin()
        with contextlib.suppress(Exception):
            origin = (story.get("phase") == "loading" and samples.first_nan()) or origin
        origin.notes.insert(0, story["message"])
        origin.help, origin.trail, origin.is_non_finite = (
            origin.help or story.get("help", []),
            story["trail"],
            True,
        )
        return origin
    if origin is None:
        origin = Origin()
        with contextlib.suppress(Exception):
            origin = by_contents(values, position, is_label) or origin
            token_files.search(origin, values, samples.flat_position(values.shape, position))
    origin.trail = trail
    return origin
