"""`--checks nan`: tells the core where the weights are, and when the program ends."""

from __future__ import annotations

import atexit
from typing import Any

from cuwhy.compat import modules
from cuwhy.native import lineage
from cuwhy.provenance import containers


def after_step(optimizer: Any, *_: Any) -> None:
    for group in optimizer.param_groups:
        for weight in filter(containers.is_plain, map(modules.local_part, group["params"])):
            lineage.report_non_finite_weight(weight.data_ptr())


def install() -> None:
    atexit.register(lineage.report_remaining_nans)
    from torch.optim.optimizer import register_optimizer_step_post_hook

    register_optimizer_step_post_hook(after_step)
