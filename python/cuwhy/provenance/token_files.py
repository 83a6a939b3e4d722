"""Adds the token file that a bad id is from to its origin."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from torch import Tensor

from cuwhy.boot import opened
from cuwhy.native.facts import fact
from cuwhy.provenance.origin import Origin
from cuwhy.provenance.row_notes import place_text
from cuwhy.provenance.sources import rows, tables

if TYPE_CHECKING:
    from cuwhy.provenance.sources.passages import Match


def add_source(origin: Origin, match: Match) -> None:
    origin.files = [match.path]
    if match.cells is None:
        origin.in_file = {"row": match.element[0]} if len(match.element) > 1 else {}
        origin.notes.append(fact("file.element", element=list(match.element), dtype=match.dtype))
        return
    origin.in_file = {"line": match.line} if match.line else {"row": match.row}
    columns = [name for name in match.columns if f"'{name}'" in (origin.part or "")] or match.columns
    if len(columns) == 1:
        origin.in_file["column"] = columns[0]
    origin.notes.append(fact("row.is", text=rows.row_text(tables.without_whole_line(match.cells))))


def add_likeness(origin: Origin, match: Match) -> None:
    place = (
        fact("place.element", element=list(match.element))
        if match.cells is None
        else place_text(match.row, match.line)
    )
    origin.notes.append(
        fact("file.alike", path=match.path, place=place, before=match.before, after=match.after)
    )


def search(origin: Origin, values: Tensor, at: int) -> None:
    """For element `at` of the flattened `values`, if no file is known yet."""
    if origin.files or not origin.is_data or values.is_floating_point() or not values.dim():
        return
    paths = opened.latest_first(opened.TOKEN_FILES)
    # It needs a NumPy that suits this PyTorch.
    with contextlib.suppress(ImportError, RuntimeError):
        from cuwhy.provenance.sources import passages

        match, is_source, is_cut_short = passages.find(values.numpy(), at, paths)
        if match is not None:
            (add_source if is_source else add_likeness)(origin, match)
        if is_cut_short and not is_source:
            origin.notes.append(fact("file.cut-short", seconds=passages.MOST_SECONDS))
