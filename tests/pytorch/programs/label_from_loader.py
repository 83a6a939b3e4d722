"""Sample 2 has a bad label."""

import torch

for labels in torch.utils.data.DataLoader([0, 1, 7, 2], batch_size=2):
    torch.nn.functional.cross_entropy(torch.ones(2, 3, device="cuda"), labels.cuda())
