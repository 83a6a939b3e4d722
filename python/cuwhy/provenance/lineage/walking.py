"""Walks back from one element to where it came from the host, or was made on the device."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, NamedTuple

from torch import Tensor

from cuwhy.native import lineage
from cuwhy.provenance import names
from cuwhy.provenance.lineage import operators
from cuwhy.provenance.lineage.history import Call, history
from cuwhy.provenance.lineage.operands import Operand

MOST_VISITS = 6000
# Of a long path, as through the steps of a loop, so many at each end are told.
STEPS_AT_AN_END = 32


class Element(NamedTuple):
    writer: int
    address: int
    value: Any
    later: Element | None = None  # The one that was made from it.
    is_sure: bool = True  # Otherwise a kernel may have put it elsewhere.
    is_index: bool = False  # It only chose the later one from a table.


class Path(NamedTuple):
    first: Element
    # If that was copied from the host: the copy, and the position in its source.
    upload: Call | None = None
    position: tuple[int, ...] = ()

    @property
    def value(self) -> Any:
        return self.upload.arguments["src"].value_at(self.position) if self.upload else self.first.value

    def elements(self) -> list[Element]:
        """The latest first."""
        found = [self.first]
        while found[-1].later is not None:
            found.append(found[-1].later)
        return found[::-1]

    def trail(self) -> list[dict[str, Any]]:
        elements = self.elements()
        del elements[STEPS_AT_AN_END:-STEPS_AT_AN_END]
        steps = []
        for element in elements:
            step = writer_of(element)
            if step:
                step.pop("inputs")
                steps.append({**step, "value": names.value_text(element.value)})
        return steps


def writer_of(element: Element) -> dict[str, Any]:
    writer = lineage.describe_writer(element.writer) or {}
    call = history.calls.get(element.writer)
    if writer and call:
        writer.pop("kernel", None)
        writer["operator"] = call.schema.name
    return writer


def is_opaque(writer: dict[str, Any]) -> bool:
    """Whether it may have passed an element on. PyTorch's kernels that pick or count make new ones."""
    kernel = writer.get("kernel")
    if kernel is None:
        return writer.get("operator", "").startswith(("cudaMemcpy", "cuMemcpy"))
    return "at::" not in kernel or ("elementwise" in kernel and "Fill" not in kernel)


def through_kernel(element: Element) -> Iterator[Element]:
    writer = writer_of(element)
    inputs = []
    for number in writer["inputs"] if is_opaque(writer) else ():
        call = history.calls.get(number)
        with contextlib.suppress(ValueError, RuntimeError):
            if call is not None and call.schema.base_name == "copy":
                inputs.append((number, call.result, call.arguments["src"].values().expand(call.result.shape)))
            elif call is not None:
                inputs.append((number, call.result, operators.run_again(call.schema, call.arguments)[0]))
    is_elementwise = "at::" in writer.get("kernel", "")
    moved = [
        Element(number, operand.address_of(position), element.value, element, element.is_sure)
        for number, operand, values in inputs
        for _, position in operators.holders_of(operand, values, element.value)
    ]
    if moved and not is_elementwise:
        yield from moved
        return
    offset = lineage.offset_in_allocation(element.address)
    for number, operand, values in inputs[:1] if len(inputs) == 1 else ():
        address = operand.data_ptr() + offset
        position = operand.position_of(address)
        if position is not None:
            yield Element(number, address, values[position].item(), element, False)


def earlier_than(element: Element, sources: operators.Sources, is_moved: bool) -> Iterator[Element]:
    for operand, position in sources:
        if operand.is_cuda:
            address = operand.address_of(position)
            # An operator that works in place has left it alone.
            later = element.later if is_moved and address == element.address else element
            value = element.value if is_moved else operand.value_at(position)
            yield Element(operand.writer, address, value, later, element.is_sure)


def paths_to(last: Element, follows_indices: bool) -> Iterator[Path]:
    pending = [last]
    seen: set[tuple[int, int]] = set()
    while pending and len(seen) < MOST_VISITS:
        element = pending.pop()
        if element[:2] in seen:
            continue
        seen.add(element[:2])
        call = history.calls.get(element.writer)
        position = None if call is None else call.result.position_of(element.address)
        if call is None:
            earlier = list(through_kernel(element))
        elif position is None:
            # It wrote another part of the storage, or this is another of its results.
            earlier = (
                [element._replace(writer=call.arguments["self"].writer)] if call.schema.is_in_place else []
            )
        else:
            sources = operators.sources_of(call.schema, call.arguments, position, element.value)
            if call.schema.base_name == "copy" and not sources[0][0].is_cuda:
                yield Path(element, call, sources[0][1])
                continue
            earlier = list(earlier_than(element, sources, call.schema.base_name in operators.MOVED))
            if follows_indices:
                indices = operators.index_behind(call.schema, call.arguments, position)
                earlier += [each._replace(is_index=True) for each in earlier_than(element, indices, False)]
        if not earlier:
            yield Path(element)
        # The largest operand is taken first, since it mostly decides the result.
        pending += sorted(earlier, key=lambda each: abs(each.value))


def paths_from(tensor: Tensor | Operand, position: tuple[int, ...], value: Any) -> list[Path]:
    """Those that end in a batch, or else all. The likeliest comes first."""
    address = names.address_of(tensor, position)
    last = Element(lineage.writer_at(address, True), address, value)
    paths = list(paths_to(last, follows_indices=False))

    def in_batches(found: Any) -> list[Path]:
        return [path for path in found if path.upload and path.upload.in_batch]

    return in_batches(paths) or in_batches(paths_to(last, follows_indices=True)) or paths
