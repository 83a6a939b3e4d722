"""doubtful_sources.py KIND [fixed]: record 21 has the label 5 of 5 classes, and its place is hard to tell."""

import csv
import json
import random
import sys

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset, default_collate

KIND = sys.argv[1]
LABELS = [5 if number == 21 and "fixed" not in sys.argv else number % 5 for number in range(32)]
NAMES = ["cat", "dog", "fox", "hen", "owl"]
FEATURES = torch.randn(32, 5, generator=torch.Generator().manual_seed(0))
RECORDS = [{"features": row, "target": label} for row, label in zip(FEATURES.tolist(), LABELS)]


class Table(Dataset):
    def __init__(self, column, cells):
        with open("table.csv", "w", newline="") as file:
            csv.writer(file).writerows(
                [("name", column), *((f"image-{n}.png", each) for n, each in enumerate(cells))]
            )
        with open("table.csv", newline="") as file:
            self.rows = list(csv.DictReader(file))

    def __len__(self):
        return len(self.rows)


class LabelsElsewhere(Table):
    def __getitem__(self, number):
        record = int(self.rows[number]["name"][6:-4])
        return FEATURES[record], LABELS[record]


class Named(Table):
    def __getitem__(self, number):
        numbers = {name: at for at, name in enumerate(NAMES)}
        return FEATURES[number], numbers.get(self.rows[number]["label"], -1)


class Counted(Table):
    def __getitem__(self, number):
        names = sorted({row["label"] for row in self.rows})
        return FEATURES[number], names.index(self.rows[number]["label"])


class StandsIn(Table):
    def __getitem__(self, number):
        if self.rows[number]["name"] == "image-2.png":
            return self[21]
        return torch.ones(5), int(self.rows[number]["label"])


def by_labels_alone(cells, convert):
    """Neither the order nor the features tell a sample's row."""
    labels = [convert(int(row["label"])) for row in Table("label", cells).rows]
    return DataLoader(
        TensorDataset(torch.ones(len(labels), 5), torch.tensor(random.Random(0).sample(labels, len(labels)))),
        8,
    )


def from_csv():
    with open("shard.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [[*"abcde", "target"], *([*each["features"], each["target"]] for each in RECORDS)]
        )
    with open("shard.csv", newline="") as file:
        for *features, label in list(csv.reader(file))[1:]:
            yield torch.tensor(list(map(float, features))), int(label)


def from_json_lines():
    for shard in range(2):
        with open(f"shard-{shard}.jsonl", "w") as file:
            file.writelines(json.dumps(each) + "\n" for each in RECORDS[16 * shard : 16 * shard + 16])
        with open(f"shard-{shard}.jsonl") as file:
            yield from ((torch.tensor(each["features"]), each["target"]) for each in map(json.loads, file))


def from_parquet():
    import pyarrow
    from pyarrow import parquet

    parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "shard.parquet")
    for each in parquet.read_table("shard.parquet").to_pylist():
        yield torch.tensor(each["features"]), each["target"]


def with_keys():
    for number, (features, label) in enumerate(zip(FEATURES, LABELS)):
        texts = {"__key__": f"image-{number}", "__url__": "pipe:curl -u me:secret"}
        yield {"x": features, "y": label, "spectrum": features * 1j, **texts}


class Shuffled(IterableDataset):
    def __init__(self, read):
        self.read = read

    def __iter__(self):
        return iter(random.Random(0).sample(list(self.read()), 32))


def batched_again():
    """The bad record is in the loader's second batch, and in the last that the loop gets."""
    dataset = TensorDataset(FEATURES.repeat(8, 1)[16:], torch.tensor(LABELS[16:] + [0] * 224))
    samples = [sample for batch in DataLoader(dataset, 4) for sample in zip(*batch)][::-1]
    return [default_collate(samples[at : at + 8]) for at in range(0, len(samples), 8)]


LOADERS = {
    "labels_elsewhere": lambda: DataLoader(LabelsElsewhere("fold", [4 + n % 4 for n in range(32)]), 8),
    "labels_elsewhere_in_pairs": lambda: DataLoader(LOADERS["labels_elsewhere"]().dataset, 2),
    "misspelt": lambda: DataLoader(Named("label", [[*NAMES, "cta"][each] for each in LABELS]), 8),
    "misspelt_alone": lambda: DataLoader(LOADERS["misspelt"]().dataset),
    "misspelt_and_counted": lambda: DataLoader(
        Counted("label", [[*NAMES, "Dog"][each] for each in LABELS]), 8
    ),
    "misspelt_elsewhere": lambda: DataLoader(
        LabelsElsewhere("pet", ["Dog", *(NAMES[n * 5 // 31] for n in range(31))]), 8
    ),
    "named_elsewhere": lambda: DataLoader(LabelsElsewhere("kind", [NAMES[n % 5] for n in range(32)]), 8),
    "stands_in": lambda: DataLoader(StandsIn("label", LABELS), 8),
    "rare_label": lambda: by_labels_alone(LABELS + [0, 1, 2, 3, 4] * 20, int),
    "mapped_label": lambda: by_labels_alone(
        LABELS + [0, 1, 2, 3, 4] * 20 + [9], lambda code: {5: 4, 9: 5}.get(code, code)
    ),
    "csv": lambda: DataLoader(Shuffled(from_csv), 8),
    "json_lines": lambda: DataLoader(Shuffled(from_json_lines), 8),
    "parquet": lambda: DataLoader(Shuffled(from_parquet), 8),
    "parquet_in_order": lambda: DataLoader(list(from_parquet()), 8),
    "keys": lambda: DataLoader(Shuffled(with_keys), 8),
    "batched_again": batched_again,
    "graph": lambda: DataLoader(TensorDataset(FEATURES, torch.tensor(LABELS)), 8),
}
batches = (each.values() if KIND == "keys" else each for each in LOADERS[KIND]())
if KIND == "graph":
    scores, classes = torch.zeros(8, 5).cuda(), torch.zeros(8).long().cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = F.cross_entropy(scores, classes)
    for _, labels in batches:
        classes.copy_(labels)
        graph.replay()
        loss.item()
else:
    for features, labels, *_ in batches:
        F.cross_entropy(features.cuda(), labels.cuda()).item()
