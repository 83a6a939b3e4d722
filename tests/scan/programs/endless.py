import itertools

import torch
from torch.utils.data import DataLoader, IterableDataset


class Endless(IterableDataset):
    def __iter__(self):
        return (number % 3 for number in itertools.count())


for step, labels in enumerate(DataLoader(Endless(), 4)):
    torch.nn.functional.one_hot(labels.cuda(), 3)
    if step == 10:
        break
