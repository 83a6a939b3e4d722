"""Keeps cuDNN off, whatever the program asks for: its kernels are closed."""

from __future__ import annotations

import types
from typing import Any

import torch

# What a GPU would do.
program = types.SimpleNamespace(wants_it=True)


def switch_off() -> None:
    if not hasattr(torch._C, "_set_cudnn_enabled"):
        return
    torch._C._set_cudnn_enabled(False)

    def stay_off(enabled: bool) -> None:
        program.wants_it = enabled

    torch._C._set_cudnn_enabled = stay_off
    # The property behind `cudnn.enabled = True` took the setter for itself when it was made.
    enabled: Any = vars(type(torch.backends.cudnn)).get("enabled")
    if hasattr(enabled, "setter"):
        enabled.setter = stay_off
    restore_wish_after_flags()
    if hasattr(torch._C, "_set_sdp_use_cudnn"):
        replace_attention()


def restore_wish_after_flags() -> None:
    """`cudnn.flags` puts back what it read before, and would read our "off"."""
    names = torch.backends.cudnn.set_flags.__globals__
    set_flags = names["set_flags"]

    def set_and_tell_wish(*args: Any, **kwargs: Any) -> Any:
        wanted = program.wants_it
        return (wanted, *set_flags(*args, **kwargs)[1:])

    names["set_flags"] = set_and_tell_wish


def replace_attention() -> None:
    """A program that allows only cuDNN's attention gets the plain one."""
    set_math = torch._C._set_sdp_use_math
    wanted = {"math": torch._C._get_math_sdp_enabled(), "cudnn": False}
    torch._C._set_sdp_use_cudnn(False)

    def setter(backend: str) -> Any:
        def choose(enabled: bool) -> None:
            wanted[backend] = enabled
            set_math(any(wanted.values()))

        return choose

    torch._C._set_sdp_use_math = setter("math")
    torch._C._set_sdp_use_cudnn = setter("cudnn")
