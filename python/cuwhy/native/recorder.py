"""The recorder's C interface; src/preload/recorder/python_api.cpp is the other side."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import c_bool, c_char_p, c_int, c_uint32, c_uint64, c_void_p
from typing import Any

from cuwhy.boot.hooks import PACKAGE
from cuwhy.native import core

_PATH = os.path.join(os.path.dirname(os.path.dirname(PACKAGE)), "libcuwhy_recorder.so")
_library_with_gil = ctypes.PyDLL(_PATH)


def _declare(name: str, result: Any, *parameters: Any, library: ctypes.CDLL = _library_with_gil) -> Any:
    function = library["cuwhy_recorder_" + name]
    function.restype = result
    function.argtypes = parameters
    return function


class Probe(ctypes.Structure):
    _fields_ = [("packed", c_char_p), ("description", c_char_p), ("device", c_int), ("parameter", c_uint32)]


BlockLister = ctypes.CFUNCTYPE(c_void_p)
TensorNamer = ctypes.CFUNCTYPE(c_void_p, c_uint64, c_uint64)

attach = _declare("attach", c_bool, c_void_p, c_char_p)
detach = _declare("detach", None)
name_operators = _declare("name_operators", None, c_char_p)
enter_backward = _declare("enter_backward", None)
leave_backward = _declare("leave_backward", None)
lend_stack = _declare("lend_stack", c_void_p)
take_stack = _declare("take_stack", None, c_void_p)
follow_autograd = _declare("follow_autograd", None, c_void_p, c_void_p, c_uint64)
# A launch may block while the GPU's queue is full, so this one lets go of the GIL.
test_rule = _declare(
    "test_rule", c_uint64, c_char_p, c_char_p, c_int, c_uint64, c_uint64, c_uint64, library=ctypes.CDLL(_PATH)
)
intercept = _declare("intercept", c_void_p, c_void_p, c_char_p, c_char_p, c_char_p)
remember_plan = _declare("remember_plan", None, c_void_p, c_void_p, c_uint64)
withdraw_test = _declare("withdraw_test", None, c_uint64)
suspect_rule = _declare("suspect_rule", None, c_char_p)
keep_batch = _declare("keep_batch", c_uint64, c_char_p, c_char_p, c_uint64, c_uint64)
is_batch_kept = _declare("is_batch_kept", c_bool, c_uint64)
set_tensor_namer = _declare("set_tensor_namer", None, TensorNamer)
BATCH_BYTES: int = _declare("batch_bytes", c_uint64)()
is_frozen = _declare("is_frozen", c_bool)
assume_peer_access = _declare("assume_peer_access", None)
step = _declare("step", c_uint64)
set_block_lister = _declare("set_block_lister", None, BlockLister)
count_silent_faults = _declare("count_silent_faults", c_int)
look_for_fault = _declare("look_for_fault", None)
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
