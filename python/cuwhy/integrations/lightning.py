"""A scanned epoch ends before its DataLoader's length, and Lightning must still validate after it."""

from __future__ import annotations

import sys

from cuwhy.compat import libraries

_adapted: set[str] = set()


def install() -> None:
    for package in ("lightning.pytorch", "pytorch_lightning"):
        if package + ".loops.training_epoch_loop" in sys.modules and package not in _adapted:
            _adapted.add(package)
            libraries.validate_after_last_batch(package)
