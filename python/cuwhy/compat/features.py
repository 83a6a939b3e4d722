"""If a feature cannot be set up or fails, the program goes on without it, and the report says which."""

from __future__ import annotations

import contextlib
from typing import Iterator

from cuwhy.compat.names import MissingNameError
from cuwhy.native import journal
from cuwhy.native.facts import Fact, error_text, fact

_lost: set[str] = set()


def tell_of_loss(name: str | Fact, reason: Fact, help: Fact | None = None, is_check: bool = False) -> None:
    """Without a check the run is incomplete. Without another feature, findings only say less."""
    if str(name) not in _lost:
        _lost.add(str(name))
        journal.append_unchecked(name, reason, help, executed=not is_check)


def tell_of_failure(name: str | Fact, error: Exception, is_check: bool = False) -> None:
    if isinstance(error, MissingNameError):
        reason = fact("feature.lacks-name", name=str(error))
    else:
        reason = fact("feature.failed", error=error_text(error))
    tell_of_loss(name, reason, fact("feature.report-it"), is_check)


@contextlib.contextmanager
def feature(name: str | Fact, is_check: bool = False) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        tell_of_failure(name, error, is_check)
