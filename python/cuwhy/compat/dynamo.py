"""torch.compile traces every Python frame that starts beneath it, and must not trace ours."""

from __future__ import annotations

from typing import Any, Callable

import torch


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hides the function, and all that it calls."""
    frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
    if frames is None:
        return function
    if hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
        return function

    def hidden(*args: Any, **kwargs: Any) -> Any:
        tracer = frames.set_eval_frame(None)
        try:
            return function(*args, **kwargs)
        finally:
            frames.set_eval_frame(tracer)

    frames.skip_code(hidden.__code__)
    return hidden
