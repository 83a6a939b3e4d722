"""Which recorded batch a pass over a DataLoader gets next. A resumed job may skip the first ones by hand."""

from __future__ import annotations

import weakref
from typing import Any

from cuwhy.native import journal
from cuwhy.provenance.sources import loading


class Offer:
    """Batches after which the GPU computed nothing are given once more, as soon as it does."""

    def __init__(self, batches: list[Any]) -> None:
        self.is_in_use = False
        self._batches = batches
        self._waiting = list(batches)
        self._idle_turns = 0
        # Of the first batch, from when it was given.
        self._tensors: list[weakref.ref[Any]] | None = None
        self._copies = self._computations = 0
        self._is_dropped = False

    def note_given(self, batch: Any) -> None:
        if self._tensors is None:
            self._tensors = [weakref.ref(part.value) for part in loading.tensors_of(batch)]
            self._copies, self._computations = journal.copies_and_computations()

    def next(self) -> Any:
        """None if the program gets its own."""
        if self._tensors is not None and not self.is_in_use:
            copies, computations = journal.copies_and_computations()
            self.is_in_use = computations > self._computations
            if self.is_in_use:
                self._waiting[:0] = self._batches[: self._idle_turns]
            else:
                self._idle_turns += 1
                self._is_dropped = copies == self._copies and all(each() is None for each in self._tensors)
        return self._waiting.pop(0) if self._waiting else None

    def was_skipped(self) -> bool:
        """The program let go of the first batch uncopied, and asked for no other once the GPU computed."""
        return self._is_dropped and not self.is_in_use
