"""Reads each data set once, at its loader's own speed, and gives the program only the batches that matter."""

from __future__ import annotations

import dataclasses
import functools
import time
import weakref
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
from cuwhy.scan.stopping import Repeats

# The first steps make the optimiser's state, and DDP's buckets, and show whether memory grows.
ALWAYS_RUN = 4
MOST_BEFORE_AN_UPDATE = 260
# The new batches so far are run when this many have been read, so that a common fault shows early.
CHECKPOINTS = (64, 4096, 262144)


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
    repeats: Repeats = dataclasses.field(default_factory=lambda: Repeats(lambda: finish()))
    unstarted: weakref.WeakSet[Pass] = dataclasses.field(default_factory=weakref.WeakSet)
    ranks: Ranks | None = None  # Of the latest pass.
    backward_passes: int = 0


job = Job()


class Pass:
    """One iteration over a DataLoader."""

    def __init__(self, loader: Any) -> None:
        self._source = job.sources.setdefault(identity.key_of(loader), Source(loader))
        self._source.loader = loader
        self.place = identity.users_line()
        self.ranks = Ranks(self.place)
        self._chosen: Iterator[tuple[Loaded, tuple[int, ...]]] | None = None
        self._last: tuple[Loaded, tuple[int, ...]] | None = None
        self._backward_passes = job.backward_passes
        self._is_endless = False
        self._given = 0
        self._growth = memory_use.Growth(length_of(loader) or option("most_batches"))
        # As in `zip`. Their batches must stay in pairs, and the shorter would end the other early.
        self.is_paired = False
        for other in (each for each in job.unstarted if each.place == self.place):
            self.is_paired = other.is_paired = True
        job.unstarted.add(self)
        job.ranks = self.ranks

    def next(self, load: Callable[[], Loaded]) -> Loaded:
        if self._chosen is None:
            job.unstarted.discard(self)
            self._chosen = self._choose(load)
        own = next(self._chosen, None)
        if self.ranks.any(own is not None):
            if own is None and self._last is None:
                raise StopIteration
            own = own or self._last
        elif self._is_endless:
            own = load(), ()
            self.count_repeat()
        elif (
            self._last
            and self._given < (length_of(self._source.loader) or 0)
            and identity.caller_mentions("next")
        ):
            # Unlike a `for` loop, such a program may count on as many batches as the loader's length.
            own = self._last
            self.count_repeat()
        if own is None:
            given.note_end_of_loop()
            raise StopIteration
        self._given += 1
        self._last = loaded, size = own
        batch = given.Given(self._source, loaded.samples, size)
        given.note_batch(loaded, batch)
        memory_use.turn_to(batch)
        return loaded

    def _wants_all(self, read: int) -> bool:
        self._source.trains |= job.backward_passes > self._backward_passes
        if self._growth.matters() or self.is_paired or option("scan") == "all" or read <= ALWAYS_RUN:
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
            self.count_repeat()
            yield from self._repeat(load)
            return
        job.repeats.count = 0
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
        if run < read:
            self._note_cut()
        progress.write()

    def _repeat(self, load: Callable[[], Loaded]) -> Iterator[tuple[Loaded, tuple[int, ...]]]:
        """One batch keeps an epoch's code on its path."""
        is_whole = option("scan") == "all" or (
            option("scan") == "all-in-evaluation" and not self._source.trains
        )
        for loaded, _, _ in Epoch(self._source.loader, load):
            yield loaded, ()
            if not is_whole:
                self._note_cut()
                return
            self.count_repeat()

    def _note_cut(self) -> None:
        progress.state["cut_a_training" if self._source.trains else "cut_an_evaluation"] = True
        progress.write()

    def count_repeat(self) -> None:
        job.repeats.note(self.ranks.any)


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
    skipped = progress.state["batches"] > progress.state["batches_run"] or job.repeats.has_stopped
    for dataset, place in job.unread.values() if skipped else ():
        name = fact("scan.data-set", name=type(dataset).__name__)
        journal.append_unchecked(name, fact("scan.never-read", place=place), fact("scan.use-every-batch"))
    scanned = {id(each.loader.dataset) for each in job.sources.values() if each.is_scanned}
    for source in job.sources.values():
        rest = fact("scan.rest-of", name=source.name)
        if source.is_cut_short:
            # A program that ended by itself would have read less than we did.
            reason = fact("scan.bound", count=source.read)
            journal.append_unchecked(
                rest, reason, fact("scan.raise-bound"), executed=not job.repeats.has_stopped
            )
        elif id(source.loader.dataset) not in scanned and source.read > ALWAYS_RUN:
            journal.append_unchecked(rest, fact("scan.left-early", count=source.read), executed=True)
    if job.repeats.has_stopped:
        journal.append_unchecked(
            fact("scan.rest-of-program"), fact("scan.stopped", count=job.repeats.count), executed=True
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


def after_update(*_: Any) -> None:
    """`itertools.cycle` gives the batches again by itself."""
    if memory_use.is_batch_reused() and job.ranks is not None:
        job.repeats.note(job.ranks.any)


def install() -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    register_optimizer_step_post_hook(after_update)
    loaders.watch_loaders(on_loader, on_iterator)
