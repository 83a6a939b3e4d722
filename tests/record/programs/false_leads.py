"""false_leads.py CASE [fixed]: the sample that seems to hold the bad value may be innocent."""

import csv
import os
import sys
import time

import torch
import torch.nn.functional as F
from torch import distributed
from torch.utils.data import DataLoader, Dataset, DistributedSampler, TensorDataset, default_collate

FIXED = "fixed" in sys.argv
LABELS = [5 if number == 21 and not FIXED else number % 5 for number in range(32)]
ROWS = []


class Table(Dataset):
    def __init__(self):
        with open("table.csv", "w", newline="") as file:
            csv.writer(file).writerows(
                [("name", "label"), *((f"{n}.png", each) for n, each in enumerate(LABELS))]
            )
        with open("table.csv", newline="") as file:
            self.rows = list(csv.DictReader(file))

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, number):
        return int(self.rows[number]["label"])


def loss(labels, classes=5):
    return F.cross_entropy(torch.zeros(len(labels), classes).cuda(), labels).item()


def mixed(collate):
    for labels in DataLoader(Table(), 8, collate_fn=collate):
        loss(labels.cuda())


def flipped():
    mixed(lambda samples: default_collate(samples).flip(0))


def rotated():
    mixed(lambda samples: default_collate(samples[1:] + samples[:1]))


def flipped_if_even():
    def collate(samples):
        assert len(samples) % 2 == 0
        return default_collate(samples).flip(0)

    mixed(collate)


def flipped_and_given_twice():
    for labels, _ in DataLoader(
        Table(), 8, collate_fn=lambda samples: [default_collate(samples).flip(0)] * 2
    ):
        loss(labels.cuda())


def reversed_in_pairs():
    for labels in DataLoader(Table(), 2, collate_fn=lambda samples: default_collate(samples[::-1])):
        loss(labels.cuda())


def reversed_without_a_table():
    for labels in DataLoader(LABELS, 8, collate_fn=lambda samples: default_collate(samples[::-1])):
        loss(labels.cuda())


class InAGlobal(Dataset):
    def __len__(self):
        return len(ROWS)

    def __getitem__(self, number):
        return int(ROWS[number]["label"])


def in_a_global():
    ROWS.extend(Table().rows)
    for labels in DataLoader(InAGlobal(), 8):
        loss(labels.cuda())


def edited_in_place():
    masks = torch.ones(8, 256, 256).long()
    masks[5, 3, 7] = 1 if FIXED else 9
    for labels in DataLoader(masks, 4):
        labels -= 1
        F.cross_entropy(torch.zeros(4, 2, 256, 256).cuda(), labels.cuda()).item()


def edited_in_few_places():
    masks = torch.zeros(8, 256, 256).long()
    masks[5, 3, 7] = 3
    for labels in DataLoader(masks, 4):
        labels[labels > 0] -= 1
        F.cross_entropy(torch.zeros(4, 2, 256, 256).cuda(), labels.cuda()).item()


def counted():
    queue = torch.zeros(20).cuda()
    for step, (numbers,) in enumerate(DataLoader(TensorDataset(torch.arange(32)), 8)):
        values = numbers.cuda().float() if "freed" in sys.argv else numbers.cuda()
        places = torch.arange(8 * step, 8 * step + 8, device="cuda")
        queue[places % 20 if FIXED else places] = values.float()
        queue.sum().item()


def looked_up():
    coarse = torch.tensor([0, 0, 1, 2, 2 if FIXED else 4]).cuda()
    for labels in DataLoader(torch.arange(16) % 5, 8):
        loss(coarse[labels.cuda()], 3)


def shifted():
    for labels in DataLoader(torch.tensor(LABELS).view(8, 4), 2):
        ids = labels.cuda().new_zeros(2, 4)
        ids[:, 1:] = labels.cuda()[:, :-1].clone()
        ids[:, 0] = 2
        F.embedding(ids, torch.ones(5, 2).cuda()).sum().item()


def decoded():
    for position in range(16 if FIXED else 20):
        F.embedding(torch.tensor([position]).cuda(), torch.ones(16, 2).cuda()).sum().item()


def gathered():
    rank = int(os.environ["RANK"])
    torch.cuda.set_device(rank)
    distributed.init_process_group("nccl")
    for labels in DataLoader(torch.tensor(LABELS), 4, sampler=DistributedSampler(LABELS, shuffle=False)):
        own = labels.cuda()
        parts = [torch.empty_like(own) for _ in range(2)]
        distributed.all_gather(parts, own)
        # The innocent rank fails first, and stays until the other has failed.
        time.sleep(rank / 2)
        try:
            loss(torch.cat(parts))
        except RuntimeError:
            time.sleep(3)
            raise
    distributed.destroy_process_group()


globals()[sys.argv[1]]()
