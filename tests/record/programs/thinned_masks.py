"""thinned_masks.py HOW [fixed]: the 255 of mask 2 reaches the loss, and that of mask 0 does not."""

import sys

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

THIN = {
    "cropped": lambda masks: masks[:, 2:6, 2:6],
    "resized": lambda masks: F.interpolate(masks[:, None].float(), size=(4, 4))[:, 0].long(),
    "flattened": lambda masks: masks[:, ::2, ::2].flatten(),
}[sys.argv[1]]

masks = torch.zeros(4, 8, 8, dtype=torch.long)
masks[0, 1, 3] = 255
masks[2, 4, 4] = 0 if "fixed" in sys.argv else 255
for batch in DataLoader(masks, 4):
    targets = THIN(batch.cuda())
    F.cross_entropy(torch.zeros(len(targets), 3, *targets.shape[1:], device="cuda"), targets).item()
