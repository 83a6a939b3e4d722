"""Help that fits the values that were seen."""

from __future__ import annotations

from torch import Tensor

COMMON_IGNORE_VALUES = (-100, -1, 255)


def for_labels(labels: Tensor, classes: int, ignore_index: int | None = None) -> list[str]:
    present = set(labels.unique().tolist()) - {ignore_index}
    bad = {label for label in present if not 0 <= label < classes}
    low, high = min(present), max(present)
    can_ignore = ignore_index is not None
    if present <= {0, 255} and classes <= 2:
        advice = ["the mask holds 0 and 255, as a black and white image does; load it as `(mask > 0).long()`"]
        return advice + ["if 255 marks pixels to leave out, pass `ignore_index=255`"] * can_ignore
    if classes == 1:
        return [
            "with one output the only label is 0; for two classes use two outputs, or `BCEWithLogitsLoss`"
        ]
    if len(bad) == 1 and can_ignore:
        (label,) = bad
        if ignore_index is not None and abs(label - ignore_index) == 1 and label != classes:
            return [
                f"{label} is next to `ignore_index`, {ignore_index}: the labels were probably shifted "
                f"together with the ignore value; set those elements back to {ignore_index} after the shift"
            ]
        if label in COMMON_IGNORE_VALUES:
            return [
                f"{label} usually marks elements to leave out, but `ignore_index` is {ignore_index}; "
                f"pass `ignore_index={label}`"
            ]
    if low >= 1 and high == classes:
        if len(present) < min(3, classes):
            return [
                f"if the labels count from 1, subtract 1 when loading; otherwise use {classes + 1} classes"
            ]
        return [
            f"these labels run from {low} to {high}, so they seem to count from 1; subtract 1 when loading",
            f"if 0 is a class too, there are {classes + 1} classes, not {classes}",
        ]
    if low < 0:
        return [
            "map negative labels to a class"
            + (f", or to `ignore_index` ({ignore_index})" if can_ignore else "")
        ]
    return [f"use {high + 1} classes or more, or map the labels to 0 to {classes - 1} when loading them"]


def for_token_ids(ids: Tensor, rows: int) -> list[str]:
    low, high = int(ids.min()), int(ids.max())
    if low < 0:
        return [
            f"{low} is a marker, not an id; replace it before the look-up, with the padding id for instance"
        ]
    rows_hold = ids.dim() > 0 and ids.shape[-1] > rows
    if rows_hold and bool((ids[..., 1:] - ids[..., :-1] == 1).all()):
        return [
            f"these look like positions: a sequence of {ids.shape[-1]} is too long for {rows}; truncate it"
        ]
    return [
        f"if tokens were added to the vocabulary, the embedding must grow to {high + 1} rows or more; "
        "with Hugging Face, call `model.resize_token_embeddings(len(tokenizer))`"
    ]


def for_indices(indices: Tensor, size: int) -> list[str]:
    low, high = int(indices.min()), int(indices.max())
    if low >= 1 and high == size:
        return [f"if the indices count from 1, subtract 1; otherwise the dimension needs {size + 1} entries"]
    if low in COMMON_IGNORE_VALUES and high < size:
        return [f"{low} usually marks padding; replace it with `clamp(min=0)` and mask the result"]
    return []


def for_probabilities(values: Tensor) -> list[str]:
    if bool(values.isnan().any()):
        return [
            "the values are NaN already, so an earlier step diverged; check the learning rate and the inputs"
        ]
    return ["these look like raw scores; use `BCEWithLogitsLoss`, or apply `sigmoid` first"]


def for_binary_targets(values: Tensor) -> list[str]:
    present = set(values.unique().tolist())
    if present <= {0, 255}:
        return ["the mask holds 0 and 255, as a black and white image does; divide it by 255"]
    if present <= {-1, 1}:
        return ["the targets are -1 and 1; use `(target + 1) / 2`"]
    return []
