"""Operators that take probabilities, rates or counts."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from cuwhy.native.facts import fact
from cuwhy.ops.rules.advice import Advice
from cuwhy.ops.rules.requirement import (
    DOMAIN,
    TOTAL,
    Bounds,
    Requirement,
    Requirements,
    Total,
    is_integer,
    wide,
)
from cuwhy.ops.rules.table import required_by

LARGEST_COUNT = 2**63 - 2
# Older kernels take any target.
ASSERTS_ON_BINARY_TARGETS = int(torch.__version__.split(".")[0]) >= 2


def has_floats(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.is_floating_point() and tensor.numel() > 0


def probabilities(argument: str, tensor: Any, advice: Advice | None = None) -> Requirements:
    if not has_floats(tensor):
        return []
    problem, expected = fact("probability.invalid"), fact("probability.valid")
    return [Requirement(DOMAIN, problem, argument, tensor, expected, Bounds(0, 1), advice=advice)]


@required_by("binary_cross_entropy")
def binary_probabilities(self: Tensor, target: Tensor) -> Requirements:
    scores = probabilities("input", self, Advice("for_probabilities"))
    return scores + (
        probabilities("target", target, Advice("for_binary_targets")) if ASSERTS_ON_BINARY_TARGETS else []
    )


@required_by("bernoulli")
def success_probability(self: Tensor, p: Any = None) -> Requirements:
    """In place, `self` is only the output, and `p` is always given."""
    return probabilities("input", self) if p is None else probabilities("p", p)


@required_by("multinomial")
def category_weights(self: Tensor, num_samples: int = 1, replacement: bool = False) -> Requirements:
    if not has_floats(self) or self.dim() not in (1, 2):
        return []

    def in_empty_rows(values: Tensor) -> Tensor:
        return (wide(values).sum(-1, keepdim=True) == 0).expand_as(values)

    def in_overflowing_rows(values: Tensor) -> Tensor:
        return (wide(values).sum(-1, keepdim=True) > torch.finfo(values.dtype).max).expand_as(values)

    problem = fact("weights.invalid")
    finite = Bounds(0, torch.finfo(self.dtype).max)
    each = Requirement(
        DOMAIN, problem, "input", self, fact("weights.valid"), finite, advice=Advice("for_weights")
    )
    not_empty = Requirement(DOMAIN, problem, "input", self, fact("weights.empty-row"), in_empty_rows)
    finite_sum = Requirement(DOMAIN, problem, "input", self, fact("weights.overflow"), in_overflowing_rows)
    # Only then is each row divided by its sum.
    return [each, not_empty, finite_sum] if replacement and num_samples > 1 else [each, not_empty]


@required_by("poisson")
def rates(self: Tensor) -> Requirements:
    if not has_floats(self):
        return []
    return [
        Requirement(DOMAIN, fact("rate.invalid"), "input", self, fact("not-negative"), Bounds(0, math.inf))
    ]


@required_by("repeat_interleave")
def repeat_counts(repeats: Any, output_size: int | None = None, self: Tensor | None = None) -> Requirements:
    if not is_integer(repeats) or not repeats.is_cuda:
        return []
    counts = Requirement(
        DOMAIN, fact("count.negative"), "repeats", repeats, fact("not-negative"), Bounds(0, LARGEST_COUNT)
    )
    # With `self`, one count may stand for all.
    if self is not None or output_size is None:
        return [counts]
    value, expected = fact("count.sum", total=TOTAL), fact("count.output-size", size=output_size)
    total = Total(repeats, Bounds(output_size, output_size))
    return [
        counts,
        Requirement(DOMAIN, fact("count.wrong-size"), "repeats", repeats, expected, value=value, total=total),
    ]


@required_by("_assert_async")
def asserted(self: Tensor, assert_msg: str = "") -> Requirements:
    if self.numel() != 1:
        return []
    problem = fact("assertion.failed-with", text=assert_msg) if assert_msg else fact("assertion.failed")
    return [
        Requirement(
            DOMAIN,
            problem,
            "input",
            self,
            fact("assertion.true"),
            lambda values: values == 0,
            code="device-assert",
        )
    ]
