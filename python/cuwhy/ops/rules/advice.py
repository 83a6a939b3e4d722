"""Help that fits the values that were seen."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from torch import Tensor

from cuwhy.native.facts import Fact, fact

COMMON_IGNORE_VALUES = (-100, -1, 255)


class Advice(NamedTuple):
    """One of the functions below with its settings, in a form that can outlive the process."""

    function: str
    settings: Sequence[Any] = ()

    def __call__(self, values: Tensor) -> list[Fact]:
        return globals()[self.function](values, *self.settings)


def for_any(_: Tensor, advice: Fact) -> list[Fact]:
    return [advice]


def for_labels(labels: Tensor, classes: int, ignore_index: int | None = None) -> list[Fact]:
    present = set(labels.unique().tolist()) - {ignore_index}
    bad = {label for label in present if not 0 <= label < classes}
    low, high = min(present), max(present)
    if present <= {0, 255} and classes <= 2:
        return [fact("advice.binarize-mask")] + [fact("advice.ignore-255")] * (ignore_index is not None)
    if classes == 1:
        return [fact("advice.one-output")]
    if len(bad) == 1 and ignore_index is not None:
        (label,) = bad
        if abs(label - ignore_index) == 1 and label != classes:
            return [fact("advice.shifted-ignore", label=label, ignored=ignore_index)]
        if label in COMMON_IGNORE_VALUES:
            return [fact("advice.other-ignore", label=label, ignored=ignore_index)]
    if low >= 1 and high == classes:
        if len(present) < min(3, classes):
            return [fact("advice.labels-may-count-from-one", needed=classes + 1)]
        return [
            fact("advice.labels-count-from-one", low=low, high=high),
            fact("advice.zero-is-a-class", needed=classes + 1, classes=classes),
        ]
    if low < 0 and ignore_index is not None:
        return [fact("advice.ignore-negative-labels", ignored=ignore_index)]
    if low < 0:
        return [fact("advice.map-negative-labels")]
    return [fact("advice.more-classes", needed=high + 1, highest=classes - 1)]


def for_token_ids(ids: Tensor, rows: int) -> list[Fact]:
    low, high = int(ids.min()), int(ids.max())
    if low < 0:
        return [fact("advice.marker-as-id", marker=low)]
    is_longer = ids.dim() > 0 and ids.shape[-1] > rows
    if is_longer and bool((ids[..., 1:] - ids[..., :-1] == 1).all()):
        return [fact("advice.truncate", length=ids.shape[-1], rows=rows)]
    return [fact("advice.grow-embedding", needed=high + 1)]


def for_indices(indices: Tensor, size: int) -> list[Fact]:
    low, high = int(indices.min()), int(indices.max())
    if low >= 1 and high == size:
        return [fact("advice.indices-may-count-from-one", needed=size + 1)]
    if low in COMMON_IGNORE_VALUES and high < size:
        return [fact("advice.mask-padding", marker=low)]
    return []


def for_probabilities(values: Tensor) -> list[Fact]:
    return [fact("advice.diverged") if bool(values.double().isnan().any()) else fact("advice.raw-scores")]


def for_binary_targets(values: Tensor) -> list[Fact]:
    present = set(values.float().unique().tolist())
    if present <= {0, 255}:
        return [fact("advice.divide-mask")]
    return [fact("advice.signed-targets")] if present <= {-1, 1} else []


def for_weights(values: Tensor) -> list[Fact]:
    if bool(values.double().isnan().any()):
        return [fact("advice.softmax-nan")]
    return [fact("advice.apply-softmax")] if bool((values.double() < 0).any()) else []
