"""own_tables.py [fixed]: under torchrun, each rank has its own users, and rank 1's table lacks a row."""

import os
import sys

import torch
from torch.utils.data import DataLoader

rank = int(os.environ.get("RANK", "1"))
users = 8 * (rank + 1)
table = torch.ones(users - (rank == 1 and "fixed" not in sys.argv), 2).cuda()
for ids in DataLoader(torch.arange(users), 4):
    torch.embedding(table, ids.cuda()).sum().item()
