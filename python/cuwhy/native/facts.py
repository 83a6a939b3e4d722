"""Python writes no sentence of a report. It hands over facts, and src/report/wording has their words."""

from __future__ import annotations

import json
from typing import Any, Dict

Fact = Dict[str, Any]


def fact(phrase: str, **values: Any) -> Fact:
    """A value is a string, a number, a list of numbers or another fact."""
    return {"fact": phrase, **values}


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: " + str(error).partition("\n")[0][:200]


def encode(entry: Any) -> bytes:
    # A file name that is not UTF-8 holds surrogates, which JSON cannot.
    return json.dumps(entry, ensure_ascii=False).encode("utf-8", "replace")
