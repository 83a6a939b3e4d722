"""Liger's fused losses index their logits by the labels, so a bad one lands unseen in another row."""

from __future__ import annotations

import sys

from cuwhy.boot.options import like_hardware

FUNCTIONS = {
    "liger_kernel.ops.cross_entropy": "cross_entropy_forward",
    "liger_kernel.ops.fused_linear_cross_entropy": "fused_linear_cross_entropy_forward",
}

_checked: set[str] = set()


def install() -> None:
    from cuwhy.ops import modes

    for module, name in FUNCTIONS.items():
        if hasattr(sys.modules.get(module), name) and name not in _checked and not like_hardware():
            _checked.add(name)
            modes.check_function(sys.modules[module], name, f"liger_kernel::{name}")
