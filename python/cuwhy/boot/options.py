"""The options of `cuwhy run`, which src/core/session/options.cpp writes, and those of `cuwhy record`."""

from __future__ import annotations

import functools
import json
import os
from typing import Any

from cuwhy.boot.hooks import RECORDING, SESSION, WITHOUT


@functools.lru_cache(maxsize=None)
def option(name: str) -> Any:
    with open(os.path.join(SESSION, "options.json"), encoding="utf-8") as file:
        return json.load(file)[name]


def like_hardware() -> bool:
    return option("like_hardware")


def tests_rules_on_gpu() -> bool:
    return bool(RECORDING) and "rules" not in WITHOUT


def batch_stem() -> str:
    """Where `--batch` puts its bundle's manifest and data."""
    return os.path.join(SESSION, "scratch", "batch")
