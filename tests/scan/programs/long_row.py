"""long_row.py positions|shape [fixed]: sample 41 is longer than the model's 32 positions."""

import sys

import torch
from accelerate import Accelerator
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

rows = [torch.randint(1, 7, (5 + number % 9,)) for number in range(64)]
rows[41] = torch.ones(32 if "fixed" in sys.argv else 40, dtype=torch.long)
tokens, table = torch.nn.Embedding(7, 4).cuda(), torch.nn.Embedding(32, 4).cuda()
loader = DataLoader(rows, 4, collate_fn=lambda batch: pad_sequence(batch, batch_first=True))
for ids in Accelerator().prepare(loader):
    if sys.argv[1] == "shape":
        places = table.weight[: ids.shape[1]].expand(*ids.shape, 4)
    else:
        places = table((ids != 0).cumsum(1) - (ids != 0).long())
    (tokens(ids) + places).sum().backward()
