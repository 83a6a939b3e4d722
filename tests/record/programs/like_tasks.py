"""like_tasks.py HOW: three data sets of one class give the same indices, and the second has a bad file."""

import sys
import time
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Dataset

HOW = sys.argv[1]
SETTINGS = {
    "in_turn": {},
    "workers_in_turn": {"num_workers": 2},
    "zipped": {"num_workers": 1},
    "unordered": {"num_workers": 2, "in_order": False},
}[HOW]


class Files(Dataset):
    def __init__(self, task):
        self.paths = [Path(f"{task}-{number}.txt") for number in range(24)]
        for path in self.paths:
            path.write_text("9" if path.name == "1-21.txt" else "1")

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, number):
        time.sleep(0.5 if HOW == "unordered" and number == 8 else 0)
        return int(self.paths[number].read_text())


loaders = [DataLoader(Files(task), 4, **SETTINGS) for task in range(3)]
table = torch.ones(9).cuda()
for batches in zip(*loaders) if HOW == "zipped" else loaders:
    for ids in batches:
        table.take(ids.cuda(non_blocking=True))
torch.cuda.synchronize()
