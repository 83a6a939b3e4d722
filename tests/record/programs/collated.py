"""collated.py COLLATOR [fixed]: sample 9 has a bad id, and the host runs far ahead of it."""

import random
import sys

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset

COLLATOR = sys.argv[1]


class Files(Dataset):
    def __len__(self):
        return 120

    def __getitem__(self, number):
        return torch.from_numpy(np.load(f"{number}.npy"))


def longest_first(samples):
    return {"ids": pad_sequence(sorted(samples, key=len, reverse=True), batch_first=True)}


def time_first(samples):
    return {"ids": pad_sequence([sample[:4] for sample in samples])}


def renumbered(samples):
    return {"ids": pad_sequence(samples, batch_first=True).clamp(max=50)}


def renumbered_longest_first(samples):
    return {"ids": longest_first(samples)["ids"].clamp(max=50)}


def beside_an_image(samples):
    """Too large to be kept for a GPU that lags."""
    return {"ids": pad_sequence(samples, batch_first=True), "image": torch.zeros(1 << 19)}


def renumbered_time_first(samples):
    return {"ids": time_first(samples)["ids"].clamp(max=50)}


def with_random_numbers(samples):
    ids, lengths = pad_sequence(samples, batch_first=True), [random.randrange(10**9) for _ in samples]
    return {"ids": ids, "lengths": lengths, "array": np.array(lengths), "name": "a secret"}


for number in range(120):
    ids = np.ones(4 + number % 4, dtype=np.int64)
    ids[2] = 77 if number == 9 and "fixed" not in sys.argv else 2
    np.save(f"{number}.npy", ids)

table = torch.ones(5, 2).cuda()
for batch in DataLoader(Files(), 4, collate_fn=globals()[COLLATOR]):
    print(batch.get("lengths"), repr(batch.get("array")), flush=True)
    torch.nn.functional.embedding(batch["ids"].cuda(non_blocking=True), table)
torch.cuda.synchronize()
