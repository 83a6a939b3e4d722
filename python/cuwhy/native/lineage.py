"""Who wrote device memory; src/preload/shims/python_api/lineage.cpp is the other side."""

from __future__ import annotations

import json
from ctypes import c_bool, c_char_p, c_uint64
from typing import Any

from cuwhy.native.core import declare

writer_at = declare("writer_at", c_uint64, c_uint64, c_bool)
report_non_finite_weight = declare("report_non_finite_weight", None, c_uint64)
report_remaining_nans = declare("report_remaining_nans", None)
offset_in_allocation = declare("offset_in_allocation", c_uint64, c_uint64)
_describe_writer = declare("describe_writer", c_char_p, c_uint64)
_non_finite_story = declare("non_finite_story", c_char_p, c_uint64)


def describe_writer(number: int) -> dict[str, Any] | None:
    """Its `operator` or `kernel`, its `stack`, and the numbers of its `inputs`."""
    return json.loads(_describe_writer(number) or "null")


def non_finite_story(address: int) -> dict[str, Any] | None:
    """A `message`, a `trail` and perhaps `help`, for the NaNs and infinities in an allocation."""
    return json.loads(_non_finite_story(address) or "null")
