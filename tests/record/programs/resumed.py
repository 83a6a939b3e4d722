"""resumed.py HOW STEP [fixed]: it trains from STEP on, and sample 11 is bad."""

import sys

import torch
from torch.utils.data import DataLoader

HOW, STEP = sys.argv[1], int(sys.argv[2])

ids = torch.ones(12, dtype=torch.long)
ids[11] = 1 if "fixed" in sys.argv else 9
table, seen = torch.ones(4, 2).cuda(), torch.zeros(()).cuda()
batches = DataLoader(ids)
if HOW == "copies_first":
    batches = (batch.cuda() for batch in batches)
elif HOW == "preloads":
    batches = list(batches)
for step, batch in enumerate(batches):
    if HOW == "counts_first":
        seen.add_(len(batch))
    if step >= STEP:
        torch.embedding(table, batch.cuda()).sum().item()
