"""Under a scan, transformers' `from_pretrained` converts no weights on the CPU, which would read them all."""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch

from cuwhy.scan import weights


def install() -> None:
    model: Any = sys.modules["transformers.modeling_utils"].PreTrainedModel
    load = model.from_pretrained.__func__

    @functools.wraps(load)
    def load_unread(*args: Any, **kwargs: Any) -> Any:
        # It converts on several threads, so a mode of this one would miss some.
        tensor: Any = torch.Tensor
        to = tensor.to
        tensor.to = lambda self, *given, **named: weights.without_reading(
            lambda each: to(each, *given, **named), self
        )
        try:
            return load(*args, **kwargs)
        finally:
            tensor.to = to

    model.from_pretrained = classmethod(load_unread)
