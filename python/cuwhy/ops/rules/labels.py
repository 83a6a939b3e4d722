"""Losses that take class labels."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.native.facts import fact
from cuwhy.ops.memory import read
from cuwhy.ops.rules import advice
from cuwhy.ops.rules.requirement import (
    LABEL,
    Bounds,
    Requirement,
    Requirements,
    from_to,
    is_integer,
    unguarded,
)
from cuwhy.ops.rules.table import required_by


def within_classes(
    argument: str,
    labels: Tensor,
    classes: int,
    ignore_index: int | None = None,
    used: Callable[[Tensor], Tensor] | None = None,
) -> Requirements:
    """`used` marks the labels that the kernel reads, if not all."""
    expected = fact("label.valid", range=from_to(0, classes))
    if ignore_index is not None:
        expected = fact("label.or-ignored", valid=expected, ignored=ignore_index)
    bounds, advise = (
        Bounds(0, classes - 1, ignore_index),
        advice.Advice("for_labels", (classes, ignore_index)),
    )
    requirement = Requirement(
        LABEL, fact("label.outside", count=classes), argument, labels, expected, bounds, advice=advise
    )
    if used is None:
        return [requirement]

    def offenders(values: Tensor) -> Tensor | None:
        wrong = bounds(values)
        return None if wrong is None else wrong & used(values)

    return [
        dataclasses.replace(
            requirement, offenders=offenders, advice=lambda values: advise(values[used(values)])
        )
    ]


@required_by("nll_loss_forward", "nll_loss2d_forward", "nll_loss_backward", "nll_loss2d_backward")
@required_by("cross_entropy_loss", "nll_loss_nd", "nll_loss", "nll_loss2d")
def class_labels(self: Tensor, target: Tensor, ignore_index: int = -100) -> Requirements:
    if target.dtype not in (torch.int64, torch.uint8) or self.dim() == 0:
        return []
    if self.dim() > 1 and target.shape != self.shape[:1] + self.shape[2:]:
        return []
    return within_classes("target", target, self.shape[min(1, self.dim() - 1)], ignore_index)


@required_by("liger_kernel::cross_entropy_forward")
def fused_labels(_input: Tensor, target: Tensor, ignore_index: int = -100) -> Requirements:
    return (
        unguarded(within_classes("target", target, _input.shape[-1], ignore_index))
        if is_integer(target)
        else []
    )


@required_by("liger_kernel::fused_linear_cross_entropy_forward")
def fused_linear_labels(weight: Tensor, target: Tensor, ignore_index: int = -100) -> Requirements:
    return (
        unguarded(within_classes("target", target, len(weight), ignore_index)) if is_integer(target) else []
    )


@required_by("one_hot")
def one_hot_labels(self: Tensor, num_classes: int = -1) -> Requirements:
    return within_classes("input", self, num_classes) if is_integer(self) and num_classes > 0 else []


@required_by("multi_margin_loss", "multi_margin_loss_backward")
def margin_labels(self: Tensor, target: Tensor) -> Requirements:
    return within_classes("target", target, self.shape[-1] if self.dim() else 1) if is_integer(target) else []


@required_by("multilabel_margin_loss", "multilabel_margin_loss_forward", "multilabel_margin_loss_backward")
def label_lists(self: Tensor, target: Tensor) -> Requirements:
    """Each row's list ends at its first negative value."""
    if not is_integer(target) or self.dim() == 0 or target.shape != self.shape:
        return []
    return unguarded(
        within_classes("target", target, self.shape[-1], used=lambda values: (values < 0).cumsum(-1) == 0)
    )


@required_by("ctc_loss", "_ctc_loss", "_ctc_loss_backward")
def ctc_symbols(log_probs: Tensor, targets: Tensor, target_lengths: Any) -> Requirements:
    """Targets are padded rows, or one row of all, and only the given lengths are read."""
    if not is_integer(targets) or log_probs.dim() < 2:
        return []
    lengths = (
        target_lengths if isinstance(target_lengths, Tensor) else torch.tensor(target_lengths, device="cpu")
    )
    if targets.dim() != 1 and (targets.dim() != 2 or len(targets) != lengths.numel()):
        return []

    def used(values: Tensor) -> Tensor:
        ends = lengths.to(values.device, non_blocking=True) if values.is_cuda else read(lengths)
        ends = ends.sum() if values.dim() == 1 else ends.reshape(-1, 1)
        return torch.arange(values.shape[-1], device=values.device) < ends

    classes = log_probs.shape[-1]
    (requirement,) = unguarded(within_classes("targets", targets, classes, used=used))

    def advise(values: Tensor) -> Any:
        highest = int(values[used(values)].max())
        if highest < classes:
            return advice.for_labels(values[used(values)], classes)
        return [fact("advice.blank-needs-output", highest=highest, needed=highest + 1)]

    requirement.advice = advise
    return [requirement]
