"""Lets the recorder read Python's frames, in a process that has imported something that uses CUDA."""

from __future__ import annotations

import functools

from cuwhy.compat import features


@functools.lru_cache(maxsize=None)
def install() -> None:
    with features.or_without("Python's lines"):
        from cuwhy.native import frames

        if not frames.attach(library):
            features.tell("Python's lines", "this interpreter's frames could not be read")
