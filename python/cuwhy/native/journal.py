"""Journal entries that must not need the core library; src/report/journals.cpp reads them."""

from __future__ import annotations

import contextlib
import os
import signal
import struct
import sys
import time
from typing import Any

from cuwhy.boot import hooks
from cuwhy.native.facts import Fact, encode


def folder() -> str:
    """The session's. A recording on the virtual device has two, and its own is the one that reports."""
    return hooks.RECORDING or hooks.SESSION


def own_path(suffix: str) -> str:
    return os.path.join(folder(), "journals", f"{os.uname().nodename}-{os.getpid()}{suffix}")


def line_of(entry: dict[str, Any]) -> bytes:
    return encode({**entry, "time": time.time_ns()}) + b"\n"


def append(entry: dict[str, Any]) -> None:
    try:
        with open(own_path(".jsonl"), "ab") as file:
            if file.tell() == 0:
                file.write(line_of({"command": getattr(sys, "orig_argv", sys.argv)}))
            file.write(line_of(entry))
    except OSError:
        tell_of_lost_entry()


def append_unchecked(
    name: str | Fact, reason: Fact, help: Fact | None = None, executed: bool = False
) -> None:
    append({"unchecked": {"name": name, "reason": reason, "help": help, "executed": executed}})


def append_suite(ran: int, skipped: int, work_before: int) -> None:
    """A suite of tests may try the GPU to decide what to skip, and that checks nothing."""
    if skipped:
        append({"skipped_tests": skipped, "work_outside_tests": work_before if ran else work_so_far()})


def tell_of_lost_entry() -> None:
    """As in src/core/session/folder.cpp."""
    host, _, parent = os.environ.get("CUWHY_PARENT", "").rpartition("-")
    # A process that outlives the session has nobody left to tell.
    with contextlib.suppress(OSError):
        if host == os.uname().nodename:
            os.kill(int(parent), signal.SIGURG)


def work_so_far() -> int:
    """This process's launches, copies, library calls and host operators, from a session::Tally."""
    try:
        with open(own_path(".tally"), "rb") as file:
            _, launches, _, *others = struct.unpack("6Q", file.read(48))
    except (OSError, struct.error):
        return 0
    return launches + sum(others)
