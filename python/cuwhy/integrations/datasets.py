"""Follows a row of Hugging Face's `datasets` back through `map`, to what was read from the file.

Nothing is stored in a data set, since that would change its fingerprint and so its cache.
"""

from __future__ import annotations

import collections
import functools
import os
import sys
import time
from typing import Any, Callable, Iterator

from cuwhy.boot import opened
from cuwhy.compat import libraries

# A table that is not mapped from a file is kept alive here, so it must be small.
LARGEST_IN_MEMORY = 128 << 20
SECONDS_OF_READING = 60
NUMBER = "cuwhy row"
KEEPING_ROWS = (
    "filter",
    "shuffle",
    "skip",
    "take",
    "shard",
    "with_format",
    "remove_columns",
    "select_columns",
)
CHANGING_ROWS = ("map", "rename_column", "rename_columns")

# Each result of `map`, with what it was made from.
_mapped: collections.deque[tuple[Any, Any]] = collections.deque(maxlen=32)
# For each stream: what it was made from, and by which call.
_streams: collections.deque[tuple[Any, Any, str, Any, Any]] = collections.deque(maxlen=256)
_streams_are_local = [True]


def chunks_of(table: Any) -> Iterator[tuple[int, Any, int]]:
    """Each chunk with its first row, and an address that selecting and slicing leave as it is."""
    for column in table.columns:
        first = 0
        for chunk in column.chunks:
            buffers = [each for each in chunk.buffers() if each is not None and each.size]
            if buffers:
                yield first, chunk, max(buffers, key=lambda each: each.size).address
            first += len(chunk)


@functools.lru_cache(maxsize=1)
def maps_by_address(_: tuple[int, ...]) -> dict[int, tuple[Any, Any, int]]:
    return {
        address: (result, parent, first - chunk.offset)
        for result, parent in reversed(_mapped)
        for first, chunk, address in chunks_of(result.data.table)
    }


def through_maps(dataset: Any, index: int) -> tuple[Any, int, Any]:
    """Back through each `map` that kept its rows. Also gives what was mapped by one that did not, or None."""
    maps = maps_by_address(tuple(id(result) for result, _ in _mapped))
    for _ in _mapped:
        one = dataset.data.table.slice(libraries.stored_row(dataset, index), 1)
        found = [
            (*maps[address], chunk.offset)
            for _, chunk, address in chunks_of(one)
            if len(chunk) and address in maps
        ]
        if not found:
            break
        result, parent, first, offset = found[0]
        if len(result) != len(parent):
            return dataset, index, parent
        dataset, index = parent, first + offset
    return dataset, index, None


def stored(dataset: Any, index: int) -> dict[str, Any]:
    return dataset.data.table.slice(libraries.stored_row(dataset, index), 1).to_pylist()[0]


def entry_of(dataset: Any, index: int) -> tuple[Any, int]:
    from cuwhy.provenance.sources.matching import Entry

    dataset, index, _ = through_maps(dataset, index)
    return Entry(stored(dataset, index), libraries.stored_row(dataset, index)), dataset.data.table.num_rows


def surroundings(cell: Any, value: float) -> list[tuple[Any, Any]]:
    """What comes before and after each place that holds the value; None at an end."""
    items = [None, *(cell if isinstance(cell, list) else [cell]), None]
    places = range(1, len(items) - 1) if value in items else ()
    return [(items[at - 1], items[at + 1]) for at in places if items[at] == value]


def before_packing(dataset: Any, index: int, value: float) -> tuple[Any, int]:
    """If a `map` has joined or cut rows: the one earlier row that has the value in the same context."""
    packed, row, parent = through_maps(dataset, index)
    cells = stored(packed, row) if parent is not None else {}
    for name in (name for name in cells if name in parent.column_names and surroundings(cells[name], value)):
        wanted, deadline, found = (
            surroundings(cells[name], value)[0],
            time.monotonic() + SECONDS_OF_READING,
            [],
        )
        batches = parent.select_columns(name).with_format(None).iter(1000)
        for number, cell in enumerate(cell for batch in batches for cell in batch[name]):
            if any(
                all(None in pair or pair[0] == pair[1] for pair in zip(own, wanted))
                for own in surroundings(cell, value)
            ):
                found.append(number)
            if len(found) > 1 or time.monotonic() > deadline:
                return dataset, index
        if found:
            return parent, found[0]
    return dataset, index


def streamed_entry(stream: Any, is_wanted: Callable[[dict[str, Any]], bool]) -> dict[str, Any] | None:
    """Reads the stream again in order, with a number on each row, until one becomes the wanted one."""
    calls = []
    for result, parent, name, args, kwargs in reversed(_streams):
        if result is stream:
            calls.append((name, args, {key: value for key, value in kwargs.items() if key != "features"}))
            stream = parent
    if not calls or not _streams_are_local[0]:
        return None
    recent: collections.OrderedDict[int, Any] = collections.OrderedDict()

    def number(row: dict[str, Any], index: int) -> dict[str, int]:
        recent[index] = dict(row)
        if len(recent) > 1 << 14:
            recent.popitem(last=False)
        return {NUMBER: index}

    stream = stream.map(number, with_indices=True)
    for name, args, kwargs in reversed(calls):
        stream = getattr(stream, name)(*args, **kwargs) if name in CHANGING_ROWS else stream
    deadline = time.monotonic() + SECONDS_OF_READING
    for row in stream:
        if is_wanted(row):
            return recent.get(row[NUMBER])
        if time.monotonic() > deadline:
            break
    return None


def after(owner: Any, name: str, note: Callable[[Any, Any, str, Any, Any], None]) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def noting(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        note(result, self, name, args, kwargs)
        return result

    setattr(owner, name, noting)


def note_map(result: Any, parent: Any, *_: Any) -> None:
    is_light = all(each.cache_files or each.data.nbytes <= LARGEST_IN_MEMORY for each in (result, parent))
    if is_light and len(result) > 0 and result is not parent:
        _mapped.append((result, parent))


def note_files(_: Any, builder: Any, name: str, *__: Any) -> None:
    """With a cache, it opens none of them."""
    files = builder.config.data_files
    paths = [str(path) for split in files.values() for path in split] if isinstance(files, dict) else []
    for path in paths:
        opened.note(path)
    if name == "as_streaming_dataset":
        _streams_are_local[0] &= bool(paths) and all(map(os.path.isfile, paths))


def install() -> None:
    datasets = sys.modules["datasets"]
    # Many projects have a package of this name.
    if not hasattr(datasets, "DatasetBuilder"):
        return
    after(datasets.Dataset, "map", note_map)
    for name in ("as_dataset", "as_streaming_dataset"):
        after(datasets.DatasetBuilder, name, note_files)
    for name in (*KEEPING_ROWS, *CHANGING_ROWS):
        if hasattr(datasets.IterableDataset, name):
            after(datasets.IterableDataset, name, lambda *call: _streams.append(call))
