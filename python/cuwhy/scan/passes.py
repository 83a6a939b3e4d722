"""Reads each data set once, at its loader's own speed, and gives the program only the batches that matter."""

from __future__ import annotations

import dataclasses
import functools
import os
import sys
import threading
import time
from typing import Any, Callable, Iterator

import torch

from cuwhy.boot.options import option
from cuwhy.compat import loader as loaders
from cuwhy.native import journal
from cuwhy.native.facts import fact
from cuwhy.provenance.sources import loading
from cuwhy.provenance.sources.loading import Loaded
from cuwhy.scan import given, graphs, guessing, identity, memory_use, progress
from cuwhy.scan.epochs import Epoch, length_of
from cuwhy.scan.novelty import Novelty, Record
from cuwhy.scan.ranks import Ranks

# The first steps make the optimiser's state, and DDP's buckets.
ALWAYS_RUN = 3
MOST_BEFORE_AN_UPDATE = 260
# The new batches so far are run when this many have been read, so that a common fault shows early.
CHECKPOINTS = (64, 4096, 262144)
# A program that only reads scanned data is stopped after both of these.
REPEATS, SECONDS_OF_REPEATS = 20, 30


@dataclasses.dataclass(eq=False)
class Source:
    """One data set, as one loop reads it."""

    loader: Any
    novelty: Novelty = dataclasses.field(default_factory=Novelty)
    read: int = 0  # In its longest pass.
    is_scanned: bool = False
    is_cut_short: bool = False  # At the bound for an endless one.
    has_fitted: bool = False
    trains: bool = False
    batches: list[tuple[tuple[int, ...], list[Any]]] = dataclasses.field(default_factory=list)

    @property
    def name(self) -> str:
        return type(identity.wrapped_data_sets(self.loader.dataset)[-1]).__name__


@dataclasses.dataclass
class Job:
    sources: dict[Any, Source] = dataclasses.field(default_factory=dict)
    unread: dict[int, tuple[Any, str]] = dataclasses.field(default_factory=dict)  # With where each was made.
    repeats: int = 0
    repeating_since: float = 0
    was_stopped: bool = False
    backward_passes: int = 0


job = Job()


class Pass:
    """One iteration over a DataLoader."""

    def __init__(self, loader: Any) -> None:
        self._source = job.sources.setdefault(identity.key_of(loader), Source(loader))
        self._source.loader = loader
        self._ranks = Ranks(identity.users_line())
        self._chosen: Iterator[tuple[Loaded, tuple[int, ...]]] | None = None
        self._last: tuple[Loaded, tuple[int, ...]] | None = None
        self._backward_passes = job.backward_passes
        self._is_endless = False
        self._given = 0

    def next(self, load: Callable[[], Loaded]) -> Loaded:
        if self._chosen is None:
            self._chosen = self._choose(load)
        own = next(self._chosen, None)
        if self._ranks.any(own is not None):
            if own is None and self._last is None:
                raise StopIteration
            own = own or self._last
        elif self._is_endless:
            own = load(), ()
            self._count_repeat()
        elif (
            self._last
            and self._given < (length_of(self._source.loader) or 0)
            and identity.calls_next_itself()
        ):
            own = self._last
            self._count_repeat()
        if own is None:
            raise StopIteration
        self._given += 1
        self._last = loaded, size = own
        batch = given.Given(self._source, loaded.samples, size)
        given.note_batch(loaded, batch)
        memory_use.turn_to(batch)
        return loaded

    def _wants_all(self, read: int) -> bool:
        self._source.trains |= job.backward_passes > self._backward_passes
        if option("scan") == "all" or read <= ALWAYS_RUN:
            return True
        if (
            memory_use.optimizers
            and not guessing.state.steps
            and torch.is_grad_enabled()
            and read <= MOST_BEFORE_AN_UPDATE
        ):
            return True
        return option("scan") == "all-in-evaluation" and not self._source.trains

    def _choose(self, load: Callable[[], Loaded]) -> Iterator[tuple[Loaded, tuple[int, ...]]]:
        source = self._source
        if source.is_scanned:
            self._count_repeat()
            yield from self._repeat(load)
            return
        job.repeats = 0
        holders: dict[Record, tuple[Loaded, tuple[int, ...]]] = {}
        epoch, start, read, run = Epoch(source.loader, load), time.monotonic(), 0, 0
        source.batches.clear()
        for loaded, samples, total in epoch:
            read += 1
            source.read = max(source.read, read)
            progress.state["batches"] += 1
            records, size = source.novelty.take_in(loaded.batch)
            source.batches.append((size, loaded.samples))
            if progress.is_due():
                progress.state["reading"] = {
                    "samples": samples,
                    "total": total,
                    "seconds": time.monotonic() - start,
                }
                progress.write()
            # Text is turned into numbers later, so nothing tells its batches apart.
            if not size or self._wants_all(read):
                due = [(loaded, size)]
            else:
                if records:
                    holders = {
                        record: held for record, held in holders.items() if source.novelty.holds(record)
                    }
                    holders.update(dict.fromkeys(records, (loaded, size)))
                due = take_distinct(holders) if read in CHECKPOINTS else []
            for each in due + [(each, size) for each in graphs.with_stray_edges(loaded, source.loader)]:
                run += 1
                progress.state["batches_run"] += 1
                yield each
        source.is_scanned, source.is_cut_short, self._is_endless = True, epoch.is_cut_short, epoch.is_endless
        progress.state.pop("reading", None)
        for each in take_distinct(holders):
            run += 1
            progress.state["batches_run"] += 1
            yield each
        if run < read and not source.trains:
            progress.state["cut_an_evaluation"] = True
        progress.write()

    def _repeat(self, load: Callable[[], Loaded]) -> Iterator[tuple[Loaded, tuple[int, ...]]]:
        """One batch keeps an epoch's code on its path."""
        is_whole = option("scan") == "all-in-evaluation" and not self._source.trains
        if not is_whole and not self._source.trains:
            progress.state["cut_an_evaluation"] = True
        for loaded, _, _ in Epoch(self._source.loader, load):
            yield loaded, ()
            if not is_whole:
                return

    def _count_repeat(self) -> None:
        if job.repeats == 0:
            job.repeating_since = time.monotonic()
        job.repeats += 1
        if self._ranks.any(
            job.repeats > REPEATS and time.monotonic() - job.repeating_since > SECONDS_OF_REPEATS
        ):
            job.was_stopped = True
            if threading.current_thread() is threading.main_thread():
                raise SystemExit(0)
            finish()
            sys.stdout.flush()
            os._exit(0)


def take_distinct(
    holders: dict[Record, tuple[Loaded, tuple[int, ...]]],
) -> list[tuple[Loaded, tuple[int, ...]]]:
    distinct = list({id(held[0]): held for held in holders.values()}.values())
    holders.clear()
    return distinct


def count_overflows() -> None:
    """A batch that is as large as one that did not fit need not be run to know that it does not."""
    for source in job.sources.values():
        too_large = [size for own, size in memory_use.overflows.sizes if own is source and size]
        is_over = functools.lru_cache(None)(
            lambda size, too_large=too_large: any(
                len(size) == len(each) and all(map(int.__ge__, size, each)) for each in too_large
            )
        )
        over = (
            [batch for batch in source.batches if is_over(batch[0])]
            if too_large and source.has_fitted
            else []
        )
        for size, samples in sorted(over, key=lambda batch: -sum(batch[0])):
            memory_use.count_overflow(given.Given(source, samples, size))


def finish() -> None:
    memory_use.finish()
    count_overflows()
    memory_use.publish()
    skipped = progress.state["batches"] > progress.state["batches_run"] or job.was_stopped
    for dataset, place in job.unread.values() if skipped else ():
        name = fact("scan.data-set", name=type(dataset).__name__)
        journal.append_unchecked(name, fact("scan.never-read", place=place), fact("scan.use-every-batch"))
    scanned = {id(each.loader.dataset) for each in job.sources.values() if each.is_scanned}
    for source in job.sources.values():
        rest = fact("scan.rest-of", name=source.name)
        if source.is_cut_short:
            # A program that ended by itself would have read less than we did.
            reason = fact("scan.bound", count=source.read)
            journal.append_unchecked(rest, reason, fact("scan.raise-bound"), executed=not job.was_stopped)
        elif id(source.loader.dataset) not in scanned and source.read > ALWAYS_RUN:
            journal.append_unchecked(rest, fact("scan.left-early", count=source.read), executed=True)
    if job.was_stopped:
        journal.append_unchecked(
            fact("scan.rest-of-program"), fact("scan.stopped", count=job.repeats), executed=True
        )


def on_loader(loader: Any) -> None:
    if not any(source.loader.dataset is loader.dataset for source in job.sources.values()):
        job.unread[id(loader.dataset)] = loader.dataset, identity.users_line()


def on_iterator(loader: Any, iterator: Any) -> None:
    # A loader inside a worker's data set is part of loading.
    if torch.utils.data.get_worker_info() is None:
        for dataset in identity.wrapped_data_sets(loader.dataset):
            job.unread.pop(id(dataset), None)
        loading.choose_with(iterator, Pass(loader).next)


def install() -> None:
    loaders.watch_loaders(on_loader, on_iterator)
