"""Help that fits the values that were seen."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from torch import Tensor

from cuwhy.native.facts import Fact, fact
from cuwhy.ops.rules import integer_types

COMMON_IGNORE_VALUES = (-100, -1, 255)
MOST_TOLD = 512
MOST_MARKERS = 4


class Advice(NamedTuple):
    """One of the functions below with its settings, in a form that can outlive the process."""

    function: str
    settings: Sequence[Any] = ()

    def __call__(self, values: Tensor) -> list[Fact]:
        return globals()[self.function](values, *self.settings)


def for_any(_: Tensor, advice: Fact) -> list[Fact]:
    return [advice]


def for_labels(
    labels: Tensor, classes: int, ignore_index: int | None = None, is_data: bool = True
) -> list[Fact]:
    is_mask = labels.dim() > 2
    # A mask's 65535 is a marker as it is.
    return integer_types.advice_for(labels, classes, (-100,), ignore_index) or for_label_values(
        labels.unique().tolist(),
        len(labels) if is_mask else labels.numel(),
        is_mask,
        classes,
        ignore_index,
        is_data,
    )


def for_label_values(
    values: list[int], samples: int, is_mask: bool, classes: int, ignored: int | None, is_data: bool = True
) -> list[Fact]:
    """Most of it is chosen by src/report/wording/label_advice.cpp."""
    present = sorted(set(values) - {ignored})
    bad = [label for label in present if not 0 <= label < classes]
    # Otherwise a class may be missing by chance. A mask has many, but its pixels are no independent draws.
    is_complete = len(present) > 1 and (
        samples >= 5 * classes or (is_mask and len(present) >= max(classes, 3))
    )
    otherwise: Any = ""
    are_ids = len(present) == samples > 16 and not is_mask
    if is_data and bad and not are_ids and 0 < bad[0] <= bad[-1] < 2 * max(classes, len(present)) + 2:
        otherwise = fact("advice.class-or-mistake", label=bad[-1], needed=bad[-1] + 1)
    elif is_data and len(bad) > 1 and is_complete and len(present) <= classes:
        otherwise = fact("advice.map-labels", highest=classes - 1)
    clues = {
        "classes": classes,
        "ignored": ignored,
        "is_mask": is_mask,
        "is_complete": is_complete,
        "is_data": is_data,
    }
    return [
        {
            "fact": "label-advice",
            "values": sorted({*present[:MOST_TOLD], *bad[-2:]}),
            "otherwise": otherwise,
            **clues,
        }
    ]


def for_token_ids(ids: Tensor, rows: int) -> list[Fact]:
    low, high = int(ids.min()), int(ids.max())
    mistyped = integer_types.advice_for(ids, rows, (-1, -100))
    if mistyped or low < 0:
        is_marked = integer_types.is_marker(low) and len(ids[ids < 0].unique()) <= MOST_MARKERS
        return mistyped or [fact("advice.marker-as-id", marker=low)] * is_marked
    is_longer = ids.dim() > 0 and low <= 2 and ids.shape[-1] > rows - low
    if is_longer and bool((ids[..., 1:] - ids[..., :-1] == 1).all()):
        return [fact("advice.truncate", length=ids.shape[-1], rows=rows - low)]
    return [fact("advice.grow-embedding", id=high, needed=high + 1)] if high < 2 * rows else []


def for_indices(indices: Tensor, size: int) -> list[Fact]:
    low, high = int(indices.min()), int(indices.max())
    if low == 1 and high == size >= 3 and indices.unique().numel() == size:
        return [fact("advice.indices-count-from-one", size=size)]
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
