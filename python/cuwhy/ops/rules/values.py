"""Operators that take probabilities, rates or counts."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.ops.rules import advice
from cuwhy.ops.rules.table import DOMAIN, Violation, is_integer, read, required_by, violation

# Older kernels take any target.
ASSERTS_ON_BINARY_TARGETS = int(torch.__version__.split(".")[0]) >= 2


def floats(tensor: Any) -> Tensor | None:
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point() or tensor.numel() == 0:
        return None
    values = read(tensor)
    return values if values.dtype is torch.float64 else values.float()


def bad_probability(argument: str, tensor: Any) -> Violation | None:
    values = floats(tensor)
    if values is None:
        return None
    wrong = ~((values >= 0) & (values <= 1))
    return violation(
        DOMAIN, "was given a value that is no probability", argument, tensor, wrong, "it must be 0 to 1"
    )


@required_by("binary_cross_entropy")
def binary_probabilities(self: Tensor, target: Tensor) -> Violation | None:
    found = bad_probability("input", self)
    if found:
        found.help = advice.for_probabilities(read(self).float())
        return found
    found = bad_probability("target", target) if ASSERTS_ON_BINARY_TARGETS else None
    if found:
        found.help = advice.for_binary_targets(read(target).float())
    return found


@required_by("bernoulli")
def success_probability(self: Tensor, p: Any = None) -> Violation | None:
    """In place, `self` is only the output, and `p` is always given."""
    return bad_probability("input", self) if p is None else bad_probability("p", p)


@required_by("multinomial")
def category_weights(self: Tensor) -> Violation | None:
    values = floats(self)
    if values is None or self.dim() not in (1, 2):
        return None
    problem = "was given weights that are no distribution"
    wrong = ~(values.isfinite() & (values >= 0))
    found = violation(DOMAIN, problem, "input", self, wrong, "each must be finite and not negative")
    if found is None:
        empty_rows = (values.sum(-1, keepdim=True) == 0).expand_as(values)
        return violation(
            DOMAIN, problem, "input", self, empty_rows, "a row needs a weight above 0, and this has none"
        )
    if bool(values.isnan().any()):
        found.help = [
            "a softmax gives NaN at a temperature of 0, when all logits are -inf, and when one overflows"
        ]
    elif bool((values < 0).any()):
        found.help = ["these look like logits; apply `softmax` first"]
    return found


@required_by("poisson")
def rates(self: Tensor) -> Violation | None:
    values = floats(self)
    wrong = None if values is None else ~(values >= 0)
    return violation(DOMAIN, "was given an invalid rate", "input", self, wrong, "it must be 0 or more")


@required_by("repeat_interleave")
def repeat_counts(
    repeats: Any, output_size: int | None = None, self: Tensor | None = None
) -> Violation | None:
    if not is_integer(repeats) or not repeats.is_cuda:
        return None
    values = read(repeats)
    found = violation(
        DOMAIN, "was given a negative count", "repeats", repeats, values < 0, "it must be 0 or more"
    )
    # With `self`, one count may stand for all.
    if found or self is not None or output_size is None or output_size == int(values.sum()):
        return found
    value, expected = f"a sum of {int(values.sum())}", f"`output_size` is {output_size}"
    return Violation(DOMAIN, "was given a wrong output size", "repeats", repeats, None, value, expected)


@required_by("_assert_async")
def asserted(self: Tensor, assert_msg: str = "") -> Violation | None:
    if self.numel() != 1:
        return None
    problem = f"failed: {assert_msg}" if assert_msg else "failed"
    found = violation(DOMAIN, problem, "input", self, read(self) == 0, "it was asserted to be true")
    if found:
        found.code = "device-assert"
    return found
