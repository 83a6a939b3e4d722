"""with_inductor.py ID: Inductor's launcher gets the driver's functions through PyTorch's own loader."""

import sys

import torch

look_up = torch.compile(lambda table, ids: table[ids] + 1)
table = torch.ones(4).cuda()
for last in (2, int(sys.argv[1])):
    look_up(table, torch.tensor([1, last]).cuda()).cpu()  # compiled
