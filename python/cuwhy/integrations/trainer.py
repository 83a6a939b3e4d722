"""A scan takes few steps, so Hugging Face's Trainer evaluates at an epoch's end too, if it ever would."""

from __future__ import annotations

import sys
from typing import Any


def install() -> None:
    flow: Any = sys.modules["transformers.trainer_callback"].DefaultFlowCallback
    on_epoch_end = flow.on_epoch_end

    def evaluate_too(callback: Any, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        control = on_epoch_end(callback, args, state, control, **kwargs)
        strategy = getattr(args, "eval_strategy", None) or args.evaluation_strategy
        control.should_evaluate |= strategy != "no"
        return control

    flow.on_epoch_end = evaluate_too
