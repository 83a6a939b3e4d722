"""Whatever goes wrong in the recorder, the job goes on, and the report says what was lost."""

from __future__ import annotations

import contextlib
from typing import Iterator

from cuwhy.native import journal

_told: set[str] = set()


def tell(name: str, reason: str, executed: bool = True) -> None:
    if name not in _told:
        _told.add(name)
        journal.append({"unchecked": {"name": name, "reason": reason, "executed": executed}})


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: " + str(error).partition("\n")[0][:200]


@contextlib.contextmanager
def or_without(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        tell(what, f"the recorder went on without: {first_line(error)}")
