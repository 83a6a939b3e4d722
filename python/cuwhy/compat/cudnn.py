"""Keeps cuDNN off, whatever the program asks for: its kernels are closed."""

from __future__ import annotations

import types
from typing import Any

import torch

from cuwhy.compat.names import optional, private, replace

TYPES = (torch.float16, torch.float32, torch.float64)
SAMPLER_OPTIONS = ("interpolation_mode", "padding_mode", "align_corners")
BILINEAR = ZEROS = 0

# What a GPU would do.
program = types.SimpleNamespace(wants_it=True)


def built_version() -> int:
    """Such as 90100; 0 for none. Asking the library itself would start it."""
    major, minor, patch = optional("torch._C:_cudnn.getCompileVersion", lambda: (0, 0, 0))()
    return major * 10000 + minor * 100 + patch


def would_serve(tensor: torch.Tensor) -> bool:
    return program.wants_it and tensor.is_cuda and tensor.dtype in TYPES and built_version() > 0


def would_serve_sampler(
    tensor: torch.Tensor, interpolation_mode: Any, padding_mode: Any, align_corners: Any
) -> bool:
    return interpolation_mode == BILINEAR and padding_mode == ZEROS and align_corners and would_serve(tensor)


def switch_off() -> None:
    private("torch._C:_set_cudnn_enabled")(False)

    def stay_off(enabled: bool) -> None:
        program.wants_it = enabled

    replace("torch._C:_set_cudnn_enabled", lambda _: stay_off)
    # The property behind `cudnn.enabled = True` took the setter for itself when it was made.
    enabled: Any = vars(type(torch.backends.cudnn)).get("enabled")
    if hasattr(enabled, "setter"):
        enabled.setter = stay_off
    restore_wish_after_flags()
    if hasattr(torch.backends.cuda, "enable_cudnn_sdp"):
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
    set_math = private("torch._C:_set_sdp_use_math")
    wanted = {"math": torch.backends.cuda.math_sdp_enabled(), "cudnn": False}
    torch.backends.cuda.enable_cudnn_sdp(False)

    def setter(backend: str) -> Any:
        def choose(enabled: bool) -> None:
            wanted[backend] = enabled
            set_math(any(wanted.values()))

        return choose

    replace("torch._C:_set_sdp_use_math", lambda _: setter("math"))
    replace("torch._C:_set_sdp_use_cudnn", lambda _: setter("cudnn"))
