"""What happens when PyTorch is imported, and when it starts CUDA. A process that never does pays little."""

from __future__ import annotations

import os
import sys

import torch

from cuwhy.boot import allocator
from cuwhy.boot.options import batch_stem, like_hardware
from cuwhy.compat import cudnn


def has_cuda() -> bool:
    """False for a build for the CPU, and for another module of this name."""
    return hasattr(getattr(torch, "_C", None), "_cuda_init")


def install() -> None:
    if not has_cuda():
        return
    from cuwhy.ops import modes
    from cuwhy.provenance.sources import loading

    cudnn.switch_off()
    if os.path.exists(batch_stem() + ".json"):
        from cuwhy.bundles import feeding

        # First, so that a bad value is traced to the batch that was fed.
        feeding.install()
    loading.install()
    modes.on_import("aten")
    start_torch_cuda = torch._C._cuda_init

    def start_cuda() -> None:
        allocator.enforce()
        start_torch_cuda()
        torch._C._cuda_init = start_torch_cuda
        try:
            on_cuda_start()
        except Exception as error:
            # Much of what we use is private, and a later PyTorch may have changed it.
            from cuwhy.native import core

            reason = f"cuwhy could not set up its checks of operators: {error!r}"
            core.record_unchecked(f"PyTorch {torch.__version__}", reason, help="please report this")

    torch._C._cuda_init = start_cuda


def on_cuda_start() -> None:
    from cuwhy.compat import autograd
    from cuwhy.native import core, frames
    from cuwhy.ops import errors, modes
    from cuwhy.ops.rules import cudnn_limits
    from cuwhy.provenance import kernels

    if not like_hardware():
        frames.install()
        core.name_operators("\n".join(modes.all_names()).encode())
        autograd.install()
        errors.install()
        kernels.install()
        cudnn_limits.watch_recurrent_modules()
    core.record_unchecked("cuDNN", "switched off, so other implementations ran in its place", executed=True)
    modes.on_cuda_start("aten")
    if "torchvision.extension" in sys.modules:
        modes.on_cuda_start("torchvision")
