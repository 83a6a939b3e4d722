"""label_sources.py KIND [fixed]: sample 6 has a bad label, which each file of features holds by chance."""

import csv
import sys

import numpy as np
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset, Subset

KIND = sys.argv[1]


def stored_and_read(labels):
    if KIND == "table":
        with open("labels.csv", "w", newline="") as file:
            csv.writer(file).writerows([("name", "label"), *zip(NAMES, labels)])
        with open("labels.csv", newline="") as file:
            return [{"name": row["name"], "label": int(row["label"])} for row in csv.DictReader(file)]
    if KIND == "archive":
        np.savez("labels.npz", labels=labels.astype("uint8"), numbers=np.arange(12))
        return np.load("labels.npz")["labels"].tolist()
    np.save("others.npy", labels[::-1])
    np.save("labels.npy", labels)
    np.load("others.npy")
    return labels if KIND == "in_memory" else np.load("labels.npy")


class Features(Dataset):
    def __init__(self, labels):
        self.labels, self.numbers = labels, np.arange(12)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, number):
        label = self.labels[number]
        return np.load(NAMES[self.numbers[number]]), label["label"] if KIND == "table" else label


NAMES = [f"features-{number}.npy" for number in range(12)]
for name in NAMES:
    np.save(name, np.array([0, 7, 1], "float32"))
labels = np.arange(12) % 3
labels[6] = 0 if "fixed" in sys.argv else 7
# No variable holds the data set, so the exception would free it.
for features, targets in DataLoader(
    Subset(Features(stored_and_read(labels)), range(2, 12)), 4, num_workers=1
):
    F.cross_entropy(features.cuda(), targets.cuda()).item()
