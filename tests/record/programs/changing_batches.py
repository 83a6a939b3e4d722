"""Batches that differ in more than their values, between draws that leave the generators a spare normal."""

import random

import numpy.random
import torch
from torch.utils.data import DataLoader

SAMPLES = [
    {"ids": torch.tensor([0, 1]), "flag": 1, "name": "a"},
    {"ids": torch.tensor([1, 2]), "flag": True, "name": "a"},
    {"ids": torch.tensor([[2, 0], [1, 0]]).t(), "flag": 1.0, "name": 'é"'},
    {"ids": torch.tensor([3, 9]), "flag": 1, "name": "a"},
]

table = torch.ones(4).cuda()
for batch in DataLoader(SAMPLES, collate_fn=lambda samples: samples[0]):
    print(repr(batch).replace("\n", ""), random.gauss(0, 1), numpy.random.randn(), flush=True)
    table.take(batch["ids"].cuda()).sum().item()
