"""Tells the recorder what the functions that take labels or ids require of them.

Only shapes are read, so the host never waits. After a fault, the kept batch is tested against that.
"""

from __future__ import annotations

import functools
import json
import os
from typing import Any

from cuwhy.native import recorder
from cuwhy.ops.call import OpCall, Pipeline, proceed
from cuwhy.ops.intercept import functions
from cuwhy.ops.rules.requirement import Terms
from cuwhy.ops.rules.table import rules_for

# Those whose argument commonly comes straight from a batch.
ANNOUNCED = ("cross_entropy_loss", "nll_loss_nd", "binary_cross_entropy", "embedding", "embedding_bag")


@functools.lru_cache(maxsize=1024)
def call_text(pid: int, function: str, terms: Terms) -> int:
    return recorder.intern(json.dumps({"function": function, **terms._asdict()}).encode())


def announce(call: OpCall) -> None:
    arguments = call.with_defaults()
    for rule in rules_for(call.signature.base_name, arguments):
        for requirement in rule(arguments):
            if requirement.terms is not None:
                text = call_text(os.getpid(), call.signature.short_name, requirement.terms)
                recorder.set_call(text, requirement.tensor.numel())


def on_gpu(call: OpCall) -> Any:
    try:
        return proceed(call)
    finally:
        recorder.set_call(0, 0)


def install() -> None:
    for name in ANNOUNCED:
        functions.wrap_functions(name, Pipeline([announce], on_gpu))
