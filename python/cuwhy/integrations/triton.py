"""Makes Triton hand the driver its PTX, with the Python lines in it, in place of machine code."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from cuwhy.native import frames


def keep_ptx(ptx: str, *_: Any, **__: Any) -> bytes:
    return ptx.encode() + b"\0"


def install() -> None:
    frames.install()
    try:
        compiler = import_module("triton.backends").backends["nvidia"].compiler
    except (ImportError, AttributeError, KeyError):
        # Before Triton 3. The driver then reports each kernel as one without PTX.
        return
    compiler.make_cubin = staticmethod(keep_ptx)
