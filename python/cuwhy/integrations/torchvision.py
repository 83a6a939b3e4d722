"""torchvision's operators count as built in: its release wheels have no PTX either."""

import torch

from cuwhy.boot import under_run
from cuwhy.ops import modes


def install() -> None:
    if under_run.has_cuda():
        modes.on_import("torchvision")
        if torch.cuda.is_initialized():
            modes.on_cuda_start("torchvision")
