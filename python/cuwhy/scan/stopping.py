"""Stops a program that only goes over scanned data again."""

from __future__ import annotations

import os
import sys
import threading
import time
from typing import Callable

# It is stopped after both of these.
REPEATS, SECONDS_OF_REPEATS = 20, 30


class Repeats:
    def __init__(self, finish: Callable[[], None]) -> None:
        self.count = 0
        self.has_stopped = False
        self._since = 0.0
        self._finish = finish

    def note(self, for_any_rank: Callable[[bool], bool]) -> None:
        if self.count == 0:
            self._since = time.monotonic()
        self.count += 1
        if for_any_rank(self.count > REPEATS and time.monotonic() - self._since > SECONDS_OF_REPEATS):
            self.has_stopped = True
            if threading.current_thread() is threading.main_thread():
                raise SystemExit(0)
            self._finish()
            sys.stdout.flush()
            os._exit(0)
