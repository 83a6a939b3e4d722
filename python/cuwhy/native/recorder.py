"""The recorder's C interface; src/preload/recorder/python_api.cpp is the other side."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import c_bool, c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any

from cuwhy.boot.hooks import PACKAGE
from cuwhy.native import core

# None of these waits for the GPU, so they keep the GIL.
_library = ctypes.PyDLL(os.path.join(os.path.dirname(os.path.dirname(PACKAGE)), "libcuwhy_recorder.so"))


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    function = _library["cuwhy_recorder_" + name]
    function.restype = result
    function.argtypes = parameters
    return function


BlockLister = ctypes.CFUNCTYPE(c_void_p)

attach = _declare("attach", c_bool, c_void_p, c_char_p)
detach = _declare("detach", None)
name_operators = _declare("name_operators", None, c_char_p)
enter_backward = _declare("enter_backward", None)
leave_backward = _declare("leave_backward", None)
intern = _declare("intern", c_uint32, c_char_p)
set_call = _declare("set_call", None, c_uint32, c_uint32)
keep_batch = _declare("keep_batch", None, c_char_p, c_void_p, c_uint64)
BATCH_BYTES: int = _declare("batch_bytes", c_uint64)()
step = _declare("step", c_uint64)
set_block_lister = _declare("set_block_lister", None, BlockLister)
finish = _declare("finish", None)
_frame = _declare("frame", c_char_p, c_uint64)
_start = _declare("start", c_char_p, c_char_p)


def stack() -> list[dict[str, Any]]:
    return core.read_frames(_frame)


@functools.lru_cache(maxsize=1)
def _stem_of(pid: int) -> str | None:
    stem = _start(os.fsencode(sys.executable))
    return None if stem is None else os.fsdecode(stem)


def start() -> str | None:
    """The path of this process's files, without a suffix. None if it goes unrecorded."""
    return _stem_of(os.getpid())
