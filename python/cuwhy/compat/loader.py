"""The inside of a DataLoader."""

from __future__ import annotations

import functools
from typing import Any, Callable

from cuwhy.compat.names import private, replace

FETCHER = "torch.utils.data._utils.fetch:_MapDatasetFetcher"
ITERATOR = "torch.utils.data.dataloader:_BaseDataLoaderIter"

# Takes the original method, and then its arguments.
Around = Callable[..., Any]


def wrap_methods(fetch: Around, next_index: Around, reset: Around, next_batch: Around) -> None:
    methods = {
        FETCHER + ".fetch": fetch,
        ITERATOR + "._next_index": next_index,
        ITERATOR + "._reset": reset,
        ITERATOR + ".__next__": next_batch,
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


def keeps_order(iterator: Any) -> bool:
    return getattr(iterator, "_in_order", True)


def fetch_again(iterator: Any, samples: list[Any]) -> Any:
    return private(FETCHER)(iterator._dataset, True, iterator._collate_fn, False).fetch(samples)
