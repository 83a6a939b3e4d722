"""Losses that take class labels."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.ops.rules import advice
from cuwhy.ops.rules.table import (
    LABEL,
    Violation,
    from_to,
    is_integer,
    outside,
    read,
    required_by,
    unguarded,
    violation,
)


def bad_label(
    argument: str, labels: Tensor, classes: int, ignore_index: int | None = None, among: Tensor | None = None
) -> Violation | None:
    values = read(labels)
    wrong = outside(values, 0, classes)
    if wrong is None:
        return None
    expected = f"the valid labels are {from_to(0, classes)}"
    if ignore_index is not None:
        wrong &= values.long() != ignore_index
        expected += f", and {ignore_index} to be ignored"
    if among is not None:
        wrong &= among
    problem = f"was given a label outside its {classes} class{'es' * (classes != 1)}"
    found = violation(LABEL, problem, argument, labels, wrong, expected)
    if found:
        found.help = advice.for_labels(values if among is None else values[among], classes, ignore_index)
    return found


@required_by("nll_loss_forward", "nll_loss2d_forward", "nll_loss_backward", "nll_loss2d_backward")
@required_by("cross_entropy_loss", "nll_loss_nd", "nll_loss", "nll_loss2d")
def class_labels(self: Tensor, target: Tensor, ignore_index: int = -100) -> Violation | None:
    if target.dtype not in (torch.int64, torch.uint8) or self.dim() == 0:
        return None
    if self.dim() > 1 and target.shape != self.shape[:1] + self.shape[2:]:
        return None
    return bad_label("target", target, self.shape[min(1, self.dim() - 1)], ignore_index)


@required_by("one_hot")
def one_hot_labels(self: Tensor, num_classes: int = -1) -> Violation | None:
    return bad_label("input", self, num_classes) if is_integer(self) and num_classes > 0 else None


@required_by("multi_margin_loss", "multi_margin_loss_backward")
def margin_labels(self: Tensor, target: Tensor) -> Violation | None:
    return bad_label("target", target, self.shape[-1] if self.dim() else 1) if is_integer(target) else None


@required_by("multilabel_margin_loss", "multilabel_margin_loss_forward", "multilabel_margin_loss_backward")
def label_lists(self: Tensor, target: Tensor) -> Violation | None:
    """Each row's list ends at its first negative value."""
    if not is_integer(target) or self.dim() == 0 or target.shape != self.shape:
        return None
    listed = (read(target) < 0).cumsum(-1) == 0
    return unguarded(bad_label("target", target, self.shape[-1], among=listed))


@required_by("ctc_loss", "_ctc_loss", "_ctc_loss_backward")
def ctc_symbols(log_probs: Tensor, targets: Tensor, target_lengths: Any) -> Violation | None:
    """Targets are padded rows, or one row of all, and only the given lengths are read."""
    if not is_integer(targets) or log_probs.dim() < 2:
        return None
    is_tensor = isinstance(target_lengths, Tensor)
    lengths = read(target_lengths) if is_tensor else torch.tensor(target_lengths, device="cpu")
    if targets.dim() == 1:
        used = torch.arange(len(targets), device="cpu") < lengths.sum()
    elif targets.dim() == 2 and len(targets) == lengths.numel():
        used = torch.arange(targets.shape[1], device="cpu") < lengths.reshape(-1, 1)
    else:
        return None
    classes = log_probs.shape[-1]
    found = unguarded(bad_label("targets", targets, classes, among=used))
    if found and int(found.value) >= classes:
        found.help = [
            f"the blank needs an output too: symbols up to {found.value} take {int(found.value) + 1} outputs"
        ]
    return found
