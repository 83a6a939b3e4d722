"""Finds where this interpreter keeps its frames, so that the core can read them without the GIL.

Most offsets are found by looking for a known value, and the outcome is checked against Python's own answer.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import struct
import sys
from types import CodeType, FrameType
from typing import Any, Callable, NamedTuple

from cuwhy.boot.hooks import PACKAGE
from cuwhy.native import core
from cuwhy.native.facts import fact

WORD = 8
REFERENCE_TAGS = 3


class Layout(NamedTuple):
    """As in src/preload/python_frames/interpreter.h."""

    thread_frame: int
    cframe_frame: int
    frame_previous: int
    frame_code: int
    frame_instruction: int
    instruction_unit: int
    code_instructions: int
    code_file: int
    code_name: int
    object_type: int
    type_deallocator: int


def words_at(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"{count}Q", ctypes.string_at(address, count * WORD))


def offset_of(value: int, address: int, size: int) -> int:
    return [word & ~REFERENCE_TAGS for word in words_at(address, size // WORD)].index(value) * WORD


def frame_address(frame: Any) -> int:
    if sys.version_info < (3, 11):
        return id(frame)
    # The object only points at the interpreter's own frame, just after its link to the caller.
    return words_at(id(frame) + object.__basicsize__ + WORD, 1)[0]


def find_current_frame() -> tuple[int, int]:
    """Calls no Python function between naming its frame and reading the thread's state."""
    this_thread = ctypes.pythonapi["PyThreadState_Get"]
    this_thread.restype = ctypes.c_void_p
    frame = frame_address(sys._getframe())
    words = (ctypes.c_uint64 * 16).from_address(this_thread())[:]
    if sys.version_info[:2] not in ((3, 11), (3, 12)):
        return words.index(frame) * WORD, -1
    # These two versions go through a record on the C stack. It cannot be searched for without following
    # words that are no pointers.
    cframe = 7
    return cframe * WORD, (ctypes.c_uint64 * 2).from_address(words[cframe])[:].index(frame) * WORD


def find_layout() -> Layout:
    # A frame that waits for a call stands still, and this one's caller is Python code too.
    frame: Any = sys._getframe(1)
    address, code = frame_address(frame), frame.f_code
    if sys.version_info < (3, 11):
        unit, size = (2 if sys.version_info >= (3, 10) else 1), FrameType.__basicsize__
        numbers = struct.unpack("32i", ctypes.string_at(address, 128))
        # f_lasti follows the pointers, and comes before the line number.
        instruction = numbers.index(frame.f_lasti // unit, 24) * 4
    else:
        unit, size = 0, 10 * WORD
        pointer = id(code) + CodeType.__basicsize__ + frame.f_lasti
        instruction = words_at(address, 10).index(pointer) * WORD
    return Layout(
        *find_current_frame(),
        frame_previous=offset_of(frame_address(frame.f_back), address, size),
        frame_code=offset_of(id(code), address, size),
        frame_instruction=instruction,
        instruction_unit=unit,
        code_instructions=CodeType.__basicsize__,
        code_file=offset_of(id(code.co_filename), id(code), CodeType.__basicsize__),
        code_name=offset_of(id(code.co_name), id(code), CodeType.__basicsize__),
        object_type=offset_of(id(CodeType), id(code), object.__basicsize__),
        # It follows the type's name and its two sizes.
        type_deallocator=offset_of(CodeType.__basicsize__, id(CodeType), 12 * WORD) + 2 * WORD,
    )


def python_stack(frame: FrameType | None) -> list[dict[str, Any]]:
    """The frames from this one outwards as Python tells them, without our own."""
    stack = []
    while frame is not None:
        if not is_own(frame.f_code):
            stack.append(describe(frame.f_code, frame.f_lineno))
        frame = frame.f_back
    return stack


def describe(code: CodeType, line: int) -> dict[str, Any]:
    return {"file": code.co_filename, "line": line, "function": code.co_name}


def is_own(code: CodeType) -> bool:
    return code.co_filename.startswith(PACKAGE + os.sep)


def core_reads_frames_rightly(core: Any) -> bool:
    def innermost(stack: list[dict[str, Any]]) -> list[tuple[int, str]]:
        return [(frame["line"], frame["function"]) for frame in stack[:3]]

    # Compiled apart, since our own frames are left out; `map` puts a C call between the two.
    source = "def inner(read):\n\n  return read()\ndef outer(read):\n  return next(map(inner, [read]))"
    probe: dict[str, Callable[..., Any]] = {}
    exec(compile(source, "<cuwhy probe>", "exec"), probe)
    ours, pythons = probe["outer"](lambda: (core.stack(), python_stack(sys._getframe())))
    return innermost(ours) == innermost(pythons)


def attach(core: Any = core) -> bool:
    """`core` is the library that is to read them: ours, or the recorder."""
    # Without the GIL each thread has its own copy of the bytecode, which the core could not place.
    if sys.implementation.name != "cpython" or "t" in sys.abiflags:
        return False
    try:
        layout = find_layout()
    except ValueError:
        return False
    if not core.attach((ctypes.c_int64 * len(layout))(*layout), os.fsencode(PACKAGE + os.sep)):
        return False
    if not core_reads_frames_rightly(core):
        core.detach()
        return False
    # Finalisation frees the frames of daemon threads, which may still be in a CUDA call.
    atexit.register(core.detach)
    return True


@functools.lru_cache(maxsize=None)
def install() -> bool:
    """Whether the core can read Python's frames from now on."""
    if attach():
        return True
    core.log_unchecked(
        fact("feature.frames"), fact("frames.unreadable"), fact("frames.use-cpython"), executed=True
    )
    return False
