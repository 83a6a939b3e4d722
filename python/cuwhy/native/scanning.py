"""What only `cuwhy scan` asks of the core; src/preload/shims/python_api/scanning.cpp is the other side."""

from __future__ import annotations

import ctypes
from ctypes import c_int, c_uint32, c_uint64, c_void_p

from cuwhy.native.core import declare_with_gil

MOST_GPUS = 64


class Peak(ctypes.Structure):
    _fields_ = (("bytes", c_uint64), ("births", c_uint64))


class MemoryUse(ctypes.Structure):
    _fields_ = (("has_overflowed", c_uint64), ("peaks", Peak * MOST_GPUS))


knowledge_at = declare_with_gil("knowledge_at", c_int, c_uint64)
set_knowledge = declare_with_gil("set_knowledge", None, c_uint64, c_int)
birth_of = declare_with_gil("birth_of", c_uint64, c_uint64)
watch_memory_use = declare_with_gil("watch_memory_use", ctypes.POINTER(MemoryUse))
clear_lazily = declare_with_gil("clear_lazily", None, c_void_p, c_uint64)
take_in_values = declare_with_gil("take_in_values", c_uint32, c_void_p, c_uint64, c_int, c_void_p)
