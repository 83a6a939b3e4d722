import numpy as np
import pytest
import torch
from cuwhy.ops.rules import advice

RANDOM = np.random.default_rng(0)
ROWS = 50257
IDS = RANDOM.integers(0, ROWS, 128)


def with_one(value):
    return np.array([value, *IDS])


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (IDS.astype("int16"), ["advice.signed-id"]),
        (with_one(-100).astype("uint16"), ["advice.unsigned-marker"]),
        (with_one(-1).astype("uint16"), ["advice.unsigned-marker"]),
        (IDS.astype("uint16").view("int32"), ["advice.joined-ids"]),
        (IDS.astype("int32").view("int64"), ["advice.joined-ids"]),
        (with_one(128001).astype("uint32").view("uint16"), ["advice.split-ids"]),
        (with_one(-100), ["advice.marker-as-id"]),
        (with_one(-9999), ["advice.marker-as-id"]),
        (with_one(ROWS), ["advice.grow-embedding"]),
        (RANDOM.integers(0, 2**31, 128), []),
        (RANDOM.integers(-(2**63), 2**63 - 1, 128), []),
        (np.arange(10**6, 10**6 + 128), []),
        (IDS - 500 - IDS.max(), []),
    ],
)
def test_the_advice_for_ids(ids, expected):
    given = advice.for_token_ids(torch.from_numpy(ids.astype("int64")), ROWS)
    assert [each["fact"] for each in given] == expected


def test_labels_beside_ignored_ones():
    labels = torch.tensor([-100, 5, -28309])
    assert advice.for_labels(labels, ROWS, -100) == [
        {"fact": "advice.signed-id", "value": -28309, "id": 37227}
    ]
