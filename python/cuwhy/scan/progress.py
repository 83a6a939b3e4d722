"""Tells the cuwhy process how far the scan has come; src/report/scan.cpp reads it."""

from __future__ import annotations

import os
import time
from typing import Any

from cuwhy.native import journal
from cuwhy.native.facts import encode

INTERVAL = 0.4

state: dict[str, Any] = {"batches": 0, "batches_run": 0}
_due = 0.0


def is_due() -> bool:
    return time.monotonic() >= _due


def write() -> None:
    global _due
    _due = time.monotonic() + INTERVAL
    path = journal.own_path(".scan")
    try:
        with open(journal.own_path(".part"), "wb") as file:
            file.write(encode(state))
        os.replace(file.name, path)
    except OSError:
        journal.tell_of_lost_entry()
