"""The inside of a DataLoader."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable

from cuwhy.compat.names import private, replace

FETCHER = "torch.utils.data._utils.fetch:_MapDatasetFetcher"
LOADER = "torch.utils.data.dataloader:DataLoader"
ITERATOR = "torch.utils.data.dataloader:_BaseDataLoaderIter"

# Takes the original method, and then its arguments.
Around = Callable[..., Any]

_plain_next: list[Callable[[Any], Any]] = []


def wrap_methods(fetch: Around, next_index: Around, reset: Around, next_batch: Callable[[Any], Any]) -> None:
    """`next_batch` takes only the iterator, and may call `plain_next`."""
    _plain_next.append(private(ITERATOR + ".__next__"))
    methods = {
        FETCHER + ".fetch": fetch,
        ITERATOR + "._next_index": next_index,
        ITERATOR + "._reset": reset,
        ITERATOR + ".__next__": lambda _, iterator: next_batch(iterator),
    }
    # All or none, since they keep one queue between them.
    for path in methods:
        private(path)
    for path, around in methods.items():
        replace(path, functools.partial(wrapped, around))


def wrapped(around: Around, original: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(original)(lambda *args, **kwargs: around(original, *args, **kwargs))


def dataset_of(iterator: Any) -> Any:
    return iterator._dataset


def pids_of(iterator: Any) -> tuple[int, ...]:
    """Of the processes that read for it."""
    return tuple(worker.pid for worker in getattr(iterator, "_workers", ())) or (os.getpid(),)


def sampler_of(iterator: Any) -> Any:
    return getattr(iterator, "_index_sampler", None)


def keeps_order(iterator: Any) -> bool:
    return getattr(iterator, "_in_order", True)


def next_task(iterator: Any) -> int:
    """The number under which a worker will be asked for the latest indices."""
    return getattr(iterator, "_send_idx", 0)


def is_under_way(iterator: Any, task: int) -> bool:
    return task in getattr(iterator, "_task_info", ())


def collator_of(iterator: Any) -> Any:
    """None if the loader makes no batches."""
    return iterator._collate_fn if iterator._auto_collation else None


def only_stacks(collate: Any) -> bool:
    return collate is private("torch.utils.data._utils.collate:default_collate")


def fetch_with(dataset: Any, collate: Any, samples: list[Any]) -> Any:
    return private(FETCHER)(dataset, True, collate, False).fetch(samples)


def plain_next(iterator: Any) -> Any:
    return _plain_next[0](iterator)


def new_iterator(loader: Any) -> Any:
    """Beside the one that the program is using, also if its workers persist."""
    return loader._get_iterator()


def watch_loaders(on_loader: Callable[[Any], None], on_iterator: Callable[[Any, Any], None]) -> None:
    def initialize(original: Around, loader: Any, *args: Any, **kwargs: Any) -> None:
        original(loader, *args, **kwargs)
        on_loader(loader)

    def iterate(original: Around, loader: Any) -> Any:
        iterator = original(loader)
        on_iterator(loader, iterator)
        return iterator

    replace(LOADER + ".__init__", functools.partial(wrapped, initialize))
    replace(LOADER + ".__iter__", functools.partial(wrapped, iterate))
