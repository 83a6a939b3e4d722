"""The last batch is short and has a bad id. The first only warms the state up, which can only shrink."""

import torch
from torch.utils.data import DataLoader

table, state = torch.ones(9).cuda(), torch.zeros(4).cuda()
for step, ids in enumerate(DataLoader(torch.arange(10), 4)):
    state = state[: len(ids)] + ids.cuda()
    if step:
        table.index_select(0, ids.cuda()).sum().item()
