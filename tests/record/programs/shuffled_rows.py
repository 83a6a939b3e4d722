"""shuffled_rows.py SEED [catches]: line 9 has a bad item. Every other user has that number too."""

import contextlib
import csv
import random
import sys

import torch
from torch.utils.data import DataLoader, Dataset

with open("clicks.csv", "w", newline="") as file:
    rows = [(f"visit-{n:04}", n if n == 7 else 50, 50 if n == 7 else n) for n in range(40)]
    csv.writer(file).writerows([("visit", "user", "item"), *rows])


class Clicks(Dataset):
    def __init__(self):
        with open("clicks.csv", newline="") as file:
            self.rows = list(csv.DictReader(file))
        random.Random(sys.argv[1]).shuffle(self.rows)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, number):
        return torch.tensor([int(self.rows[number][name]) for name in ("user", "item")])


table = torch.ones(50, 2).cuda()
with contextlib.suppress(*[RuntimeError, IndexError] * ("catches" in sys.argv)):
    for ids in DataLoader(Clicks(), 8):
        torch.embedding(table, ids.cuda()[:, 1]).sum().item()
