"""Remembers the classes of recent samples' objects, for labels that have lost their batch's shape."""

from __future__ import annotations

import collections
import re
from typing import Any, NamedTuple

import torch

from cuwhy.native.facts import Fact, fact
from cuwhy.provenance.containers import Part, Place
from cuwhy.provenance.sources.file_lists import Key

MOST_LABELS = 4096
LABELS = re.compile(r"(label|class|categor)\w*\W*(\[\d+\])?$")
IMAGE_ID = re.compile(r"\b(image|img)_id\W*$")
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


class LabelList(NamedTuple):
    name: str
    labels: list[int]
    sample: str | Fact
    texts: list[str]  # The sample's strings, among which its file's name may be.
    key: Key  # Of its batch.
    row: Place | None


# They are small, and a detector's loader may hold a sample back for many batches, until others fit its shape.
latest: collections.deque[LabelList] = collections.deque(maxlen=512)


def is_label_list(part: Part) -> bool:
    tensor = part.value
    is_short = tensor.dim() == 1 and len(tensor) <= MOST_LABELS
    return is_short and tensor.dtype in INTEGERS and LABELS.search(part.name) is not None


def remember(tensors: list[Part], parts: list[Part], samples: list[Any], key: Key) -> None:
    """`samples` is empty for an iterable data set."""
    scalars = collections.defaultdict(list)
    for part in parts:
        if type(part.value) in (int, str) and (part.record or not samples):
            scalars[part.record].append(part)
    for part in filter(is_label_list, tensors):
        row = part.row_among(len(samples))
        own = scalars[part.record]
        if row is not None:
            sample: str | Fact = str(samples[row.number])
        elif samples:
            continue
        else:
            sample = next(
                (fact("batch.image-id", id=each.value) for each in own if IMAGE_ID.search(each.name)), ""
            )
        texts = [each.value for each in own if type(each.value) is str]
        latest.append(LabelList(part.name, part.value.tolist(), sample, texts, key, row))
