"""Tells data sets of one class apart, in the same way in a recording and when its batches are fed."""

from __future__ import annotations

import traceback
import weakref
from typing import Any, NamedTuple


class Identity(NamedTuple):
    number: int  # Among those of its class, by their first use.
    # It has the number of one that is gone and was first used from the same lines, as when each epoch makes
    # its own. Otherwise its batch could only be fed after as many epochs.
    is_successor: bool


class Known(NamedTuple):
    dataset: weakref.ref[Any]
    stack: int
    identity: Identity


_by_class: dict[str, list[Known]] = {}


def identity_of(dataset: Any) -> Identity | None:
    """None for a plain list, whose life cannot be watched."""
    if not type(dataset).__weakrefoffset__:
        return None
    known = _by_class.setdefault(type(dataset).__qualname__, [])
    for each in known:
        if each.dataset() is dataset:
            return each.identity
    stack = hash(tuple((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None)))
    vacant = (each.identity.number for each in known if each.dataset() is None and each.stack == stack)
    number = next(vacant, len(known))
    identity = Identity(number, number < len(known))
    known[number : number + 1] = [Known(weakref.ref(dataset), stack, identity)]
    return identity
