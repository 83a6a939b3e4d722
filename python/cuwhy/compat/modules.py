"""The inside of modules and optimisers."""

from __future__ import annotations

import functools
from typing import Any, Callable

from torch import Tensor

from cuwhy.compat.names import replace

MODULE = "torch.nn:Module"


def members_of(module: Any) -> list[Tensor]:
    return [each for each in (*module._parameters.values(), *module._buffers.values()) if each is not None]


def local_part(tensor: Any) -> Tensor:
    """Of a tensor that is sharded over ranks."""
    return getattr(tensor, "_local_tensor", tensor)


def around_conversions(convert: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]) -> None:
    """`convert(conversion, tensor)` takes the place of what `to`, `half` and the like do to each tensor."""

    def converting(apply: Callable[..., Any]) -> Callable[..., Any]:
        def apply_through_ours(module: Any, fn: Any, *args: Any, **kwargs: Any) -> Any:
            is_ours = getattr(fn, "func", None) is convert
            return apply(module, fn if is_ours else functools.partial(convert, fn), *args, **kwargs)

        return apply_through_ours

    replace(MODULE + "._apply", converting)


def before_loading(look: Callable[[Tensor, Any], Any]) -> None:
    """`look(parameter, saved)` gives what `load_state_dict` copies to the parameter."""

    def looking(load: Callable[..., Any]) -> Callable[..., Any]:
        def look_and_load(module: Any, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> Any:
            for name, parameter in module._parameters.items():
                if parameter is not None and prefix + name in state_dict:
                    state_dict[prefix + name] = look(parameter, state_dict[prefix + name])
            return load(module, state_dict, prefix, *args, **kwargs)

        return look_and_load

    replace(MODULE + "._load_from_state_dict", looking)
