"""At a recorded fault, adds each sample's rows to its batch's list of files.

Only this process knows its data sets, and only the report will know the sample.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from cuwhy.provenance.sources import file_lists, preloaded, rows


def rows_of(dataset: Any, sample: Any, arrays: preloaded.Search) -> list[str]:
    found = []
    with contextlib.suppress(Exception):
        found += [f"{path}:{row}" for path, row in arrays.rows_of(dataset, sample)]
    row = rows.of_sample(dataset, sample, may_load=False)
    return [*found, f"{row.file}:{row.line}"] if row and row.line else found


def add_to_list(dataset: Any, samples: list[Any], fetch: file_lists.Fetch, arrays: preloaded.Search) -> None:
    key = file_lists.key_of(dataset, samples, fetch)
    opened = file_lists.files_of_batch(key)
    share, rest = divmod(len(opened), len(samples))
    if rest or any(map(file_lists.NOTED_ROW.fullmatch, opened)):
        return
    found = [rows_of(dataset, each, arrays) for each in samples]
    most = max(map(len, found))
    # Each sample keeps an equal share of the list.
    shares = [
        opened[number * share : (number + 1) * share] + own + [""] * (most - len(own))
        for number, own in enumerate(found)
    ]
    if most:
        file_lists.save_files(key, [path for each in shares for path in each])


def add_to_lists(batches: list[tuple[Callable[[], Any], list[Any], file_lists.Fetch]]) -> None:
    arrays = preloaded.Search()
    for dataset, samples, fetch in batches:
        # The program's own objects may raise anything.
        with contextlib.suppress(Exception):
            if samples:
                add_to_list(dataset(), samples, fetch, arrays)
