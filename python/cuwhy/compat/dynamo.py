"""torch.compile traces every Python frame that starts beneath it, and must not trace ours."""

from __future__ import annotations

from typing import Any, Callable

from cuwhy.compat.features import feature
from cuwhy.compat.names import optional, private
from cuwhy.native.facts import fact

FRAMES = "torch._C:_dynamo.eval_frame"

is_compiling = optional("torch:compiler.is_compiling", bool)


def with_tracer_off(function: Callable[..., Any]) -> Callable[..., Any]:
    set_tracer = private(FRAMES + ".set_eval_frame")

    def hidden(*args: Any, **kwargs: Any) -> Any:
        tracer = set_tracer(None)
        try:
            return function(*args, **kwargs)
        finally:
            set_tracer(tracer)

    private(FRAMES + ".skip_code")(hidden.__code__)
    return hidden


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hides the function, and all that it calls."""
    if optional("torch:compile") is None:
        return function
    with feature(fact("feature.untraced")):
        set_strategy = optional(FRAMES + ".set_code_exec_strategy")
        if set_strategy is None:
            return with_tracer_off(function)
        skip = private(FRAMES + "._FrameAction.SKIP")
        set_strategy(function.__code__, private(FRAMES + "._FrameExecStrategy")(skip, skip))
    return function
