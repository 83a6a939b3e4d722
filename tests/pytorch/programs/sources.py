"""sources.py [fixed]: each case has a bad value of another origin. A comment marks the line that makes it."""

import csv
import json
import os
import sys

import datasets
import numpy as np
import pandas as pd
import tokenizers
import torch
import torch.nn.functional as F
import transformers
from cases import collector, run_each
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

CASES, case = collector()
FIXED = sys.argv[1:] == ["fixed"]
WORDS = [f"w{number}" for number in range(30)]
CHANCE = np.random.default_rng(0)


def scores(labels, classes=3):
    return torch.zeros(len(labels), classes, device="cuda")


def write_reviews(name):
    """Row 37, which is line 39, has the label 3."""
    with open(name, "w", newline="") as file:
        rows = [
            [" ".join(CHANCE.choice(WORDS, 8)), 3 if row == 37 and not FIXED else row % 3]
            for row in range(80)
        ]
        csv.writer(file).writerows([["text", "label"], *rows])
    return name


def new_tokenizer():
    core = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: id_ for id_, word in enumerate(WORDS)}, "w0")
    )
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="w0")


def encoded(data):
    tokenizer = new_tokenizer()
    return data.map(lambda rows: tokenizer(rows["text"]), batched=True, remove_columns=["text"])


@case
def mapped_filtered_and_split():
    data = datasets.load_dataset("csv", data_files=write_reviews("reviews.csv"), cache_dir="cache")["train"]
    data = encoded(data.select(range(5, 80)).filter(lambda row: row["label"] != 1).shuffle(0))
    for batch in DataLoader(data.train_test_split(2, seed=1)["train"].with_format("torch"), 8, shuffle=True):
        F.cross_entropy(scores(batch["label"]), batch["label"].cuda())


@case
def streamed():
    data = datasets.load_dataset(
        "csv", data_files=write_reviews("stream.csv"), cache_dir="cache", streaming=True
    )
    for batch in DataLoader(encoded(data["train"]).shuffle(0, buffer_size=20).with_format("torch"), 8):
        F.cross_entropy(scores(batch["label"]), batch["label"].cuda())


@case
def from_parquet():
    pd.read_csv(write_reviews("for_parquet.txt")).to_parquet("reviews.parquet")
    data = datasets.load_dataset("parquet", data_files="reviews.parquet", cache_dir="cache")["train"]
    for batch in DataLoader(encoded(data).with_format("torch"), 8):
        F.cross_entropy(scores(batch["label"]), batch["label"].cuda())


@case
def with_an_added_token():
    with open("chats.jsonl", "w") as file:
        for row in range(20):
            print(
                json.dumps({"text": " ".join(CHANCE.choice(WORDS, 8)) + " <tool>" * (row == 13)}), file=file
            )
    tokenizer = new_tokenizer()
    table = torch.nn.Embedding(len(tokenizer) + FIXED, 2).cuda()  # with_an_added_token
    tokenizer.add_special_tokens({"additional_special_tokens": ["<tool>"]})
    with open("chats.jsonl") as file:
        texts = [json.loads(line)["text"] for line in file]
    for batch in DataLoader(
        texts, 4, collate_fn=lambda some: tokenizer(some, padding=True, return_tensors="pt")
    ):
        table(batch["input_ids"].cuda())


@case
def packed():
    with open("texts.jsonl", "w") as file:
        for row in range(20):
            print(
                json.dumps({"text": " ".join(CHANCE.choice(WORDS[:29], 7)) + " w29 w1" * (row == 11)}),
                file=file,
            )

    def pack(rows):
        ids = sum(rows["input_ids"], [])
        return {"input_ids": [ids[start : start + 8] for start in range(0, len(ids) - 7, 8)]}

    data = encoded(datasets.load_dataset("json", data_files="texts.jsonl", cache_dir="cache")["train"])
    for batch in DataLoader(
        data.map(pack, batched=True, remove_columns=data.column_names).with_format("torch"), 4
    ):
        F.embedding(batch["input_ids"].cuda(), torch.zeros(29 + FIXED, 2).cuda())


@case
def too_long():
    with open("long.jsonl", "w") as file:
        for row in range(12):
            print(json.dumps({"text": " ".join(CHANCE.choice(WORDS, 20 if row == 6 else 7))}), file=file)
    data = encoded(datasets.load_dataset("json", data_files="long.jsonl", cache_dir="cache")["train"])
    for batch in DataLoader(data, 4, collate_fn=transformers.DataCollatorWithPadding(new_tokenizer())):
        F.embedding(
            torch.arange(batch["input_ids"].shape[1], device="cuda"), torch.zeros(16 + 4 * FIXED, 2).cuda()
        )


@case
def shuffled_within_classes():
    texts = [" ".join(CHANCE.choice(WORDS, 8)) for _ in range(90)]
    pd.DataFrame({"text": texts, "label": [1 + row // 30 for row in range(90)]}).to_csv("sorted.csv")
    labels = pd.read_csv("sorted.csv").groupby("label").sample(30, random_state=0)["label"].tolist()
    for batch in DataLoader(labels, 8):
        F.cross_entropy(scores(batch, 3 + FIXED), batch.cuda())


@case
def from_a_missing_measurement():
    sizes = [None if row == 17 and not FIXED else row * 1.37 for row in range(40)]
    pd.DataFrame({"weight": CHANCE.random(40), "size": sizes}).to_csv("sizes.csv", index=False)
    layer = torch.nn.Linear(2, 1).cuda()
    for rows in DataLoader(torch.tensor(pd.read_csv("sizes.csv").values).float(), 8, shuffle=True):
        F.binary_cross_entropy(layer(rows.cuda()).sigmoid(), torch.ones(8, 1).cuda())


class Ratings(Dataset):
    def __init__(self, frame):
        self.frame = frame

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, index):
        return int(self.frame["item"].iloc[index])


@case
def from_an_empty_cell():
    items = [None if row == 30 and not FIXED else f"sku{row % 7}" for row in range(60)]
    pd.DataFrame({"item": items, "rating": CHANCE.random(60)}).to_csv("ratings.csv", index=False)
    frame = pd.read_csv("ratings.csv").sample(frac=1, random_state=0).reset_index(drop=True)
    frame["item"] = frame["item"].astype("category").cat.codes
    for items in DataLoader(Ratings(frame), 8):
        F.embedding(items.cuda(), torch.zeros(7, 2).cuda())


@case
def from_a_stray_folder():
    for name in ["cat", "dog"] + [".ipynb_checkpoints"] * (not FIXED):
        os.makedirs(f"images/{name}")
        Image.new("RGB", (4, 4)).save(f"images/{name}/0.png")
    for _, labels in DataLoader(ImageFolder("images", transforms.ToTensor()), 3):
        F.cross_entropy(scores(labels, 2), labels.cuda())


@case
def from_padding():
    rows = [torch.arange(length) for length in (3, 5, 4)]
    for ids in DataLoader(
        rows, 3, collate_fn=lambda some: pad_sequence(some, padding_value=0 if FIXED else 9)
    ):
        F.embedding(ids.cuda(), torch.zeros(9, 2).cuda())


@case
def sorted_by_its_collator():
    rows = [torch.tensor(row) for row in ([1, 2], [3, 4, 8 if FIXED else 9, 5], [6, 7, 1])]

    def collate(some):
        return pad_sequence(sorted(some, key=len, reverse=True), batch_first=True)

    for ids in DataLoader(rows, 3, collate_fn=collate):
        F.embedding(ids.cuda(), torch.zeros(9, 2).cuda())


@case
def refilled_by_its_collator():
    rows = [torch.tensor(row) for row in ([1, 2], [3], [4, 8 if FIXED else 9], [6, 7])]

    def collate(some):
        kept = [each for each in some if len(each) > 1]
        return torch.stack(kept + kept[: len(some) - len(kept)])

    for ids in DataLoader(rows, 4, collate_fn=collate):
        F.embedding(ids.cuda(), torch.zeros(9, 2).cuda())


@case
def in_joined_graphs():
    if not hasattr(torch.jit, "script"):
        torch.jit.script = lambda thing: thing
    from torch_geometric import data, loader

    graphs = [
        data.Data(x=torch.zeros(4, 1), edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]])) for _ in range(6)
    ]
    graphs[5].edge_index[1, 2] = 3 if FIXED else 4
    for batch in loader.DataLoader(graphs, 3):
        batch = batch.to("cuda")
        batch.x[batch.edge_index[1]]


@case
def from_a_coordinate():
    for centres in DataLoader(torch.tensor([[0.25], [0.5], [0.99 if FIXED else 1.0]]), 3):
        cells = centres.cuda() * 13  # from_a_coordinate
        torch.zeros(13).cuda()[cells.long()]


@case
def from_a_counter():
    position = torch.zeros(1, dtype=torch.long).cuda()
    for _ in range(200 if FIXED else 201):
        F.embedding(position, torch.zeros(200, 1).cuda())
        position = position + 1  # from_a_counter


datasets.disable_progress_bars()
torch.manual_seed(0)
run_each(CASES)
