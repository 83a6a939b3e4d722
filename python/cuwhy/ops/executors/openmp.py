"""Keeps one team of OpenMP workers at a time.

Each thread that runs CPU operators has a team, so autograd's device thread gets a second. GNU's OpenMP then
sees more workers than cores, and lets them sleep between any two loops. Only its own thread can end a team.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import time
from typing import Any, Callable, Iterator

from cuwhy.boot.hooks import STARTED_AS_PID
from cuwhy.compat import autograd, cuda

# Beside a shorter one, starting the workers again would cost more than it saves.
SHORTEST_BACKWARD_SECONDS = 0.05
SOFT_PAUSE = 1


def find_team_ender() -> Callable[[], object] | None:
    library = ctypes.CDLL(cuda.library_path())
    # LLVM's and Intel's, which have this function, keep spinning.
    if hasattr(library, "kmp_get_blocktime") or not hasattr(library, "omp_pause_resource_all"):
        return None
    # It has no Python frame for torch.compile to trace.
    return functools.partial(library.omp_pause_resource_all, SOFT_PAUSE)


class Teams:
    def __init__(self) -> None:
        self.backward_is_starting = False
        self._backward_is_long = True
        self._end_own_team: Any = find_team_ender()

    @contextlib.contextmanager
    def during_backward(self) -> Iterator[None]:
        # A forked child would wait for workers that it does not have.
        if self._end_own_team is not None and self._backward_is_long and os.getpid() == STARTED_AS_PID:
            self._end_own_team()
            self.backward_is_starting = True
        start = time.perf_counter()
        try:
            yield
        finally:
            self.backward_is_starting = False
            self._backward_is_long = time.perf_counter() - start > SHORTEST_BACKWARD_SECONDS

    def end_team_after_backward(self) -> None:
        """For a host operator to call. The thread that runs the last node also runs the callback."""
        # The operator may be another thread's, and in no backward pass.
        with contextlib.suppress(RuntimeError):
            autograd.after_backward(self._end_own_team)
            self.backward_is_starting = False


teams = Teams()
