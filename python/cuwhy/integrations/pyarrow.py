"""Arrow opens its files in C++, where Python's audit hook does not see it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any

from cuwhy.boot import opened


def note(source: Any) -> None:
    """A file, a folder of them, or a list. Others are streams, or lie on other hosts."""
    if isinstance(source, (list, tuple)):
        for each in source:
            note(each)
    elif isinstance(source, (str, os.PathLike)):
        top = os.fsdecode(source)
        inside = [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in sorted(names)]
        for path in [top] if os.path.isfile(top) else inside:
            opened.on_event("open", (path, "r"))


def watch(kind: Any, parameter: str) -> None:
    original = kind.__init__

    @functools.wraps(original)
    def noting(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        with contextlib.suppress(OSError, ValueError):
            note(args[0] if args else kwargs.get(parameter))

    kind.__init__ = noting


def install() -> None:
    parquet = sys.modules["pyarrow.parquet"]
    watch(parquet.ParquetFile, "source")
    # `read_table` makes one.
    watch(parquet.ParquetDataset, "path_or_paths")
