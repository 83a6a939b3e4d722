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

# The tally has these among the operators that ran on the host.
host_copies = 0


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


def copies_and_computations() -> tuple[int, int]:
    """This process's so far, from a session::Tally."""
    try:
        with open(own_path(".tally"), "rb") as file:
            _, launches, _, copies, library_calls, host_operators = struct.unpack("6Q", file.read(48))
    except (OSError, struct.error):
        return 0, 0
    return copies + host_copies, launches + library_calls + host_operators - host_copies


def work_so_far() -> int:
    return sum(copies_and_computations())
