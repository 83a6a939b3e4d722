"""Liger's fused losses index their logits by the labels, so a bad one lands unseen in another row."""

from __future__ import annotations

import sys
from importlib import import_module

from cuwhy.boot import hooks
from cuwhy.boot.options import like_hardware, tests_rules_on_gpu

FUNCTIONS = {
    "liger_kernel.ops.cross_entropy": "cross_entropy_forward",
    "liger_kernel.ops.fused_linear_cross_entropy": "fused_linear_cross_entropy_forward",
}

_checked: set[str] = set()


def install() -> None:
    if not (tests_rules_on_gpu() if hooks.RECORDING else not like_hardware()):
        return
    from cuwhy.ops import modes

    under_run = "scan_pipelines" if hooks.IS_SCAN else "observers.preconditions"
    pipeline = import_module(
        "cuwhy.ops." + ("recorded_pipelines" if hooks.RECORDING else under_run)
    ).AROUND_FUNCTIONS
    for module, name in FUNCTIONS.items():
        if hasattr(sys.modules.get(module), name) and name not in _checked:
            _checked.add(name)
            modes.check_function(sys.modules[module], name, f"liger_kernel::{name}", pipeline)
