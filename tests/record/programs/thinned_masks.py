"""thinned_masks.py HOW [fixed]: masks are changed on the GPU. If thinned, only mask 2 keeps its 255."""

import sys

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader


def cut_out(masks):
    masks[:, :2] = 9  # cut_out
    return masks


THIN = {
    "cut_out": cut_out,
    "blended": lambda masks: F.interpolate(masks[:, None].float(), size=(4, 4), mode="bilinear")[:, 0].long(),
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
