"""At a recorded fault, adds each sample's rows to its batch's list of files.

Only this process knows its data sets, and only the report will know the sample.
"""

from __future__ import annotations

import contextlib
import time
from typing import Any, Callable

from cuwhy.provenance.sources import file_lists, preloaded, rows

# A large table may be searched for each sample, while the job waits to end.
MOST_SECONDS = 30


def rows_of(dataset: Any, sample: Any) -> list[str]:
    found = []
    with contextlib.suppress(Exception):
        found += [f"{path}:{row}" for path, row in preloaded.rows_of(dataset, sample)]
    row = rows.of_sample(dataset, sample, may_load=False)
    if row and (row.line or rows.has_no_lines(row.file)):
        found.append(f"{row.file}:{row.line or row.number}")
    return found


def add_to_list(dataset: Any, samples: list[Any], fetch: file_lists.Fetch, deadline: float) -> bool:
    """Returns False if it has looked, and no sample has a row."""
    key = file_lists.key_of(dataset, samples, fetch)
    opened = file_lists.files_of_batch(key)
    share, rest = divmod(len(opened), len(samples))
    if rest or any(map(file_lists.NOTED_ROW.fullmatch, opened)):
        return True
    found = [rows_of(dataset, each) if time.monotonic() < deadline else [] for each in samples]
    most = max(map(len, found))
    # Each sample keeps an equal share of the list.
    shares = [
        opened[number * share : (number + 1) * share] + own + [""] * (most - len(own))
        for number, own in enumerate(found)
    ]
    if most:
        file_lists.save_files(key, [path for each in shares for path in each])
    return most > 0


def add_to_lists(batches: list[tuple[Callable[[], Any], list[Any], file_lists.Fetch]]) -> None:
    # Reading the tables is needed once, however long it takes.
    with contextlib.suppress(Exception):
        any(rows.candidates() if batches else ())
    deadline = time.monotonic() + MOST_SECONDS
    without_rows = set()
    for dataset, samples, fetch in reversed(batches):
        # The program's own objects may raise anything.
        with contextlib.suppress(Exception):
            known = dataset()
            if samples and id(known) not in without_rows and not add_to_list(known, samples, fetch, deadline):
                without_rows.add(id(known))
