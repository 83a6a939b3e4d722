import numpy as np
import pytest
import torch
from cuwhy.boot import opened
from cuwhy.provenance.sources import preloaded
from torch.utils.data import TensorDataset

LABELS = np.array([[0, 1], [2, 9], [1, 0]])


@pytest.fixture
def holder_among(tmp_path, monkeypatch):
    """Of sample 1, when a function for each file has written it."""

    def find(**writers):
        paths = [tmp_path / f"{name}.NPY" for name in writers]
        for path, write in zip(paths, writers.values(), strict=True):
            with path.open("wb") as file:
                write(file)
        monkeypatch.setattr(opened, "arrays", dict.fromkeys(map(str, paths)))
        monkeypatch.setattr(preloaded, "_paths", {})
        dataset = TensorDataset(torch.tensor(LABELS))
        holder = preloaded.holder_of(dataset[1][0], preloaded.rows_of(dataset, 1))
        return holder and (list(writers)[list(map(str, paths)).index(holder[0])], holder[1])

    return find


def saving(array):
    return lambda file: np.save(file, array)


@pytest.mark.parametrize(
    "stored", [LABELS.astype(">i2"), np.asfortranarray(LABELS), LABELS.astype(float), LABELS[:, None]]
)
@pytest.mark.filterwarnings("error")
def test_the_file_is_found_in_any_layout_and_beside_unreadable_ones(holder_among, stored):
    holder = holder_among(
        empty=lambda _: None,
        damaged=lambda file: file.write(b"\x93NUMPY\x01\x00\xff"),
        objects=saving(LABELS.astype(object)),
        nans=saving(np.full((3, 2), np.nan)),
        labels=saving(stored),
    )
    assert holder == ("labels", 1)


def test_no_file_is_named_for_one_equal_row_or_among_two_copies(holder_among):
    assert holder_among(other=saving(LABELS[::-1])) is None
    assert holder_among(one=saving(LABELS), two=saving(LABELS)) is None
