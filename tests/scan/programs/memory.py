"""memory.py MODEL: three steps, and then PyTorch's own count of the most memory."""

import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

if sys.argv[1] == "resnet":
    import torchvision

    model, rows = torchvision.models.resnet18(), [torch.ones(3, 64, 64)] * 12
elif sys.argv[1] == "transformer":
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    model, rows = (
        nn.Sequential(nn.Embedding(500, 64), nn.TransformerEncoder(layer, 2), nn.Linear(64, 500)),
        [torch.arange(96)] * 12,
    )
else:
    # A gibibyte of weights, of which one sample's activations take twenty.
    model, rows = nn.Embedding(1 << 16, 4096), [torch.arange(10 + row % 7) for row in range(400)]
    rows[333] = torch.zeros(300_000 if sys.argv[1] == "long" else 9, dtype=torch.long)
model.cuda()
kept = []
optimizer = torch.optim.Adam(model.parameters(), fused=True)
for batch in DataLoader(rows, 4, collate_fn=lambda some: nn.utils.rnn.pad_sequence(some, batch_first=True)):
    scores = model(batch.cuda()).flatten(0, -2)
    F.cross_entropy(scores, torch.zeros(len(scores), dtype=torch.long, device="cuda")).backward()
    optimizer.step()
    optimizer.zero_grad()
    if sys.argv[1] == "leak":
        kept.append(torch.empty(1 << 26, device="cuda"))
print(torch.cuda.max_memory_allocated())
