"""What is known of where a bad value came from."""

from __future__ import annotations

import dataclasses
from typing import Any, Sequence

from cuwhy.native.facts import Fact
from cuwhy.provenance.sources import loading


@dataclasses.dataclass
class Origin:
    sample: str | Fact = ""
    files: list[str] = dataclasses.field(default_factory=list)
    notes: list[Fact] = dataclasses.field(default_factory=list)
    help: list[Fact] = dataclasses.field(default_factory=list)  # Better than what the values alone suggest.
    in_file: dict[str, Any] = dataclasses.field(default_factory=dict)  # The line or the row, and the column.
    trail: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    is_data: bool = True  # As far as is known, the program has neither made nor changed the value.
    is_non_finite: bool = False
    has_caveat: bool = False  # A note already says that its place in the file is not sure.
    # Where it was found, and what the program had added to it.
    batch: loading.Batch | None = None
    row: int = 0
    part: str | None = None
    shift: float = 0
    longest_allowed: int = 0  # If the sample is at fault for its length.
    element: tuple[str, tuple[int, ...]] | None = None  # The batch's tensor, if it holds this very value.
    column: Sequence[int] = ()  # The keys of all the rows in the file's column, if that holds it.
    unlike_labels: Sequence[str] = ()  # Columns whose cells do not pair off with other samples' labels.

    def put_first(self, path: str, **place: int) -> None:
        self.files, self.in_file = list(dict.fromkeys([path, *self.files])), place

    def evidence(self) -> dict[str, Any]:
        return {"sample": self.sample, "files": self.files, **self.in_file}
