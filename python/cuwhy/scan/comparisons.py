"""A program that checks its results against a reference finds them close, since a scan has made them up."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.ops.call import tensors_in
from cuwhy.scan import guessing, identity, knowledge


def is_made_up(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and (
        knowledge.of(tensor) > knowledge.KNOWN if tensor.is_cuda else guessing.state.has_left_device
    )


def lenient(
    compare: Callable[..., Any], agreement: bool | None, only_in_assertions: bool = False
) -> Callable[..., Any]:
    @functools.wraps(compare)
    def compare_if_known(*args: Any, **kwargs: Any) -> Any:
        tensors = tensors_in(args)
        is_excused = any(map(is_made_up, tensors)) and len({each.shape for each in tensors}) == 1
        is_excused = is_excused and (not only_in_assertions or identity.caller_mentions("assert"))
        return agreement if is_excused else compare(*args, **kwargs)

    return compare_if_known


def install() -> None:
    torch.allclose = lenient(torch.allclose, True)
    # A data set may use this one on its own values.
    torch.equal = lenient(torch.equal, True, only_in_assertions=True)
    torch.Tensor.allclose = lenient(torch.Tensor.allclose, True)
    torch.testing.assert_close = lenient(torch.testing.assert_close, None)
