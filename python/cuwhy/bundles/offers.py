"""Which recorded batch a pass over a DataLoader gets next. A resumed job may skip the first ones by hand."""

from __future__ import annotations

import weakref
from typing import Any

from cuwhy.native import journal
from cuwhy.provenance.sources import loading

# A step that is skipped may still count or scale its batch on the GPU, but a real one does far more.
BUSIER = 2


class Offer:
    """The batches are given again whenever a turn keeps the GPU far busier than that of the first did."""

    def __init__(self, batches: list[Any]) -> None:
        self._batches = batches
        self._waiting = list(batches)
        self._turns = 0
        self._computations = 0  # Before this turn.
        self._busiest = 0
        # Of the first batch, from when it was last given.
        self._tensors: list[weakref.ref[Any]] = []
        self._copies = 0
        self.is_dropped = self.may_be_copied = False

    def note_given(self, kept: Any, batch: Any) -> None:
        if kept is self._batches[0]:
            self._tensors = [weakref.ref(part.value) for part in loading.tensors_of(batch)]
            self._copies, self._computations = journal.copies_and_computations()
            self.is_dropped = False

    def _end_turn(self, copies: int, work: int) -> None:
        if not self.is_dropped:
            self.may_be_copied |= copies > self._copies
            self.is_dropped = copies == self._copies and all(each() is None for each in self._tensors)
        if work > BUSIER * self._busiest:
            self._busiest = work
            self._waiting[:0] = self._batches[: self._turns - 1]

    def end(self) -> None:
        """At exit, a variable may still hold the last batch."""
        self._tensors = []
        self._end_turn(journal.copies_and_computations()[0], work=0)

    def next(self, step: int) -> Any:
        """None if the program gets its own. `step` counts the batches of all loaders."""
        if not self._batches:
            return None
        copies, computations = journal.copies_and_computations()
        if self._turns:
            self._end_turn(copies, computations - self._computations)
        self._turns, self._computations = self._turns + 1, computations
        # The line that failed may run only in some steps.
        if step == self._batches[0].step and self._waiting[:1] != self._batches[:1]:
            return self._batches[0]
        return self._waiting.pop(0) if self._waiting else None
