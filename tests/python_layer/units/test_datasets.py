from pathlib import Path

import numpy as np
import pytest
import torch
from cuwhy.bundles.datasets import identity_of
from torch.utils.data import Subset, TensorDataset


def numbers_in_one_loop(contents):
    class Holder:
        def __init__(self, content):
            self.content, self.itself = content, self

        __qualname__ = f"Holder{id(contents)}{contents!r}"

    numbers = []
    for content in contents:
        dataset = Holder(content)
        numbers.append(identity_of(dataset).variant)
        dataset.itself = None
        del dataset
    return numbers


@pytest.mark.parametrize(
    "make",
    [
        lambda task: f"task{task}.csv",
        lambda task: Path(f"task{task}"),
        lambda task: {"paths": [f"{task}/{number}" for number in range(10000)]},
        lambda task: np.full((1000, 3), task).T,
        lambda task: TensorDataset(torch.zeros(500, 9), torch.full((500,), task)),
        lambda task: lambda label: label + task,
        lambda task: Subset(range(100), [task, 50]),
        lambda task: [(torch.ones(3) * task, float("nan"))],
    ],
)
def test_epochs_share_a_number_and_tasks_do_not(make):
    assert numbers_in_one_loop([make(0), make(0), make(1), make(1), make(0)]) == [0, 0, 1, 1, 0]


@pytest.mark.parametrize("make", [list, np.array, torch.tensor, lambda order: [order[:7], order[7:]]])
def test_shuffled_indices_are_the_same_task_and_others_are_not(make):
    orders = [list(range(500)), np.random.default_rng(0).permutation(500).tolist(), list(range(1, 501))]
    assert numbers_in_one_loop([make(order) for order in orders]) == [0, 0, 1]
