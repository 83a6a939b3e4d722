"""Lets the recorder read Python's frames, in a process that has imported something that uses CUDA."""

from __future__ import annotations

import functools

from cuwhy.compat.features import feature, tell_of_loss
from cuwhy.native.facts import fact


@functools.lru_cache(maxsize=None)
def install() -> None:
    with feature(fact("feature.frames")):
        from cuwhy.native import frames, recorder

        if not frames.attach(recorder):
            tell_of_loss(fact("feature.frames"), fact("frames.unreadable"))
