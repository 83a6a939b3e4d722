"""two_tasks.py KIND [fixed]: sample 13 of the second task is bad, and the first allows none of its labels."""

import sys

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

KIND = sys.argv[1]


class Files(Dataset):
    def __init__(self, name, labels):
        self.paths = [f"{name}{number}.npy" for number in range(len(labels))]
        for path, label in zip(self.paths, labels):
            np.save(path, np.array([0, 1, label, 1, 0]))

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, number):
        return np.load(self.paths[number])


class Stream(IterableDataset):
    def __init__(self, name, labels):
        self.labels = labels

    def __iter__(self):
        return (np.array([0, 1, label, 1, 0]) for label in self.labels)


def reversed_array(samples):
    return {"ids": np.stack(samples)[:, ::-1], "hash": 2**70}


def coarse(samples):
    return torch.from_numpy(np.stack(samples)) % 2


def train(dataset, classes, sampler=None, collate=None):
    collate = reversed_array if KIND == "arrays" else collate
    loader = DataLoader(dataset, 4, sampler=sampler, collate_fn=collate)
    if KIND == "peek":
        print(next(iter(loader)).shape)
    for batch in loader:
        ids = torch.from_numpy(batch["ids"].copy()) if KIND == "arrays" else batch
        assert KIND != "arrays" or type(batch["hash"]) is int
        torch.ones(classes).cuda().take(ids.cuda()).sum().item()


def as_list(name, labels):
    return [np.array([0, 1, label, 1, 0]) for label in labels]


make = {"stream": Stream, "lists": as_list}.get(KIND, Files)
labels = [10 if number == 13 and "fixed" not in sys.argv else 7 for number in range(16)]
if KIND == "epochs":
    for each in ([7] * 16, labels):
        train(make("many", each), 10)
elif KIND == "in_one_loop":
    for name, each, classes in (("few", [1] * 16, 2), ("many", labels, 10)):
        train(make(name, each), classes)
elif KIND == "one_object":
    dataset = Files("few", [1] * 16)
    for paths, classes in ((dataset.paths, 2), (Files("many", labels).paths, 10)):
        dataset.paths = paths
        train(dataset, classes)
elif KIND == "collators":
    dataset = Files("many", labels)
    for collate, classes in ((coarse, 2), (None, 10)):
        train(dataset, classes, collate=collate)
elif KIND == "samplers":
    dataset = Files("many", [1] * 8 + labels[8:])
    for sampler, classes in ((range(8), 2), (range(8, 16), 10)):
        train(dataset, classes, sampler)
else:
    train(make("few", [1] * 16), 2)
    train(make("many", labels), 10)
