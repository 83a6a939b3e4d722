"""One pass over all that a DataLoader can give, however many epochs it would take for that."""

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import Any, Callable, Iterator, NamedTuple

from torch.utils.data import DataLoader

from cuwhy.boot.options import option
from cuwhy.compat import loader as loaders
from cuwhy.provenance.sources import loading
from cuwhy.provenance.sources.loading import Loaded
from cuwhy.scan import identity

# Drawing with replacement finds all of a million samples in about 15.
MOST_DRAWS = 20


class Progress(NamedTuple):
    loaded: Loaded
    samples: int  # So far.
    total: int


def length_of(sized: Any) -> int | None:
    with contextlib.suppress(Exception):
        return len(sized)
    return None


def samples_in(loaded: Loaded, loader: Any) -> int:
    is_list_of_samples = (
        type(loaded.batch) is list and bool(loaded.batch) and isinstance(loaded.batch[0], dict)
    )
    return len(loaded.samples) or (len(loaded.batch) if is_list_of_samples else loader.batch_size or 1)


def loader_of(batches: list[list[Any]], like: Any) -> Callable[[], Loaded]:
    settings = {
        name: getattr(like, name) for name in ("collate_fn", "worker_init_fn", "multiprocessing_context")
    }
    loader = DataLoader(like.dataset, batch_sampler=batches, num_workers=like.num_workers, **settings)
    return functools.partial(loading.load, loaders.new_iterator(loader))


def left_out(loader: Any, seen: set[Any], size: int) -> list[list[Any]]:
    """What later epochs would add: `drop_last` and weighted samplers leave out other samples each time."""
    unseen: list[Any] = []
    for _ in range(MOST_DRAWS):
        before = len(seen)
        for batch in itertools.islice(loader.batch_sampler, len(loader) + 1):
            unseen += [sample for sample in dict.fromkeys(batch) if sample not in seen]
            seen.update(batch)
        if len(seen) in (before, len(loader.dataset)):
            break
    # Such a program counts on whole batches.
    unseen += itertools.islice(itertools.cycle(seen), -len(unseen) % size)
    return [unseen[start : start + size] for start in range(0, len(unseen), size)]


class Epoch:
    """`batches` stands in for the loader's length."""

    def __init__(self, loader: Any, load: Callable[[], Loaded], batches: int = 0) -> None:
        self._loader, self._load, self._batches = loader, load, batches
        self.is_endless = False  # Whether the loader would go on after it.
        self.is_cut_short = False  # At the bound for one with no length.

    def __iter__(self) -> Iterator[Progress]:
        loader, load = self._loader, self._load
        lengths = filter(None, map(length_of, identity.wrapped_data_sets(loader.dataset)))
        batches, samples = self._batches or length_of(loader), next(lengths, 0)
        count = read = 0
        seen: set[Any] = set()
        sizes: set[int] = set()
        while not self.is_endless:
            try:
                loaded = load()
            except StopIteration:
                # Batches of many sizes are made by a rule of the program's own.
                is_partial = load is self._load and batches and 0 < len(seen) < samples and len(sizes) <= 2
                more = left_out(loader, seen, max(sizes)) if is_partial else []
                if not more:
                    return
                load, batches = loader_of(more, loader), count + len(more)
                continue
            count, read = count + 1, read + samples_in(loaded, loader)
            if loaded.samples and isinstance(loaded.samples[0], (int, str)):
                seen.update(loaded.samples)
                sizes.add(len(loaded.samples))
            yield Progress(loaded, read, (batches or 0) * read // count or samples)
            self.is_cut_short = not batches and not samples and count >= option("most_batches")
            # An endless sampler has given every sample by then, also if some wait in a bucket.
            self.is_endless = self.is_cut_short or bool(
                count > batches + 1 if batches else samples and read >= 2 * samples
            )


def of_all_ranks(loader: Any) -> Epoch:
    """A pass of its own, beside the program's."""
    size, length = (
        loader.batch_size or getattr(loader.batch_sampler, "batch_size", 0),
        length_of(loader.dataset),
    )
    is_sharded = any(
        hasattr(each, "num_replicas") or hasattr(each, "num_processes")
        for each in (loader.sampler, loader.batch_sampler)
    )
    if is_sharded and size and length:
        batches = [list(range(start, min(start + size, length))) for start in range(0, length, size)]
        return Epoch(loader, loader_of(batches, loader), len(batches))
    return Epoch(loader, functools.partial(loading.load, loaders.new_iterator(loader)))
