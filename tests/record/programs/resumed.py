"""resumed.py HOW STEP [stops] [fixed]: it trains from STEP on, and sample 11, in step 12, is bad."""

import itertools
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
if "stops" in sys.argv:
    batches = itertools.islice(batches, 3)
for step, batch in enumerate(batches):
    if HOW == "counts_first":
        seen.add_(len(batch))
    if HOW == "at_times":
        seen.add_(batch.cuda().sum())
    if step >= STEP and (HOW != "at_times" or step % 4 == 3):
        torch.embedding(table, batch.cuda()).sum().item()
