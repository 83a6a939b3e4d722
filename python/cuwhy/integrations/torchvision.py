"""torchvision's operators count as built in: its release wheels have no PTX either."""

from importlib import import_module

import torch

from cuwhy.boot import hooks, under_run
from cuwhy.boot.options import tests_rules_on_gpu


def install() -> None:
    # On the test bed there are both, and the recording's come first in a call.
    layers = {
        "cuwhy.ops.modes": hooks.ON_VIRTUAL_DEVICE,
        "cuwhy.ops.recorded_pipelines": tests_rules_on_gpu(),
    }
    for name, is_wanted in layers.items():
        if is_wanted and under_run.has_cuda():
            import_module(name).on_import("torchvision")
            if torch.cuda.is_initialized():
                import_module(name).on_cuda_start("torchvision")
