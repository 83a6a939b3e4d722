"""What happens when PyTorch is imported, and when it starts CUDA. A process that never does pays little."""

from __future__ import annotations

import os
import sys

import torch

from cuwhy._options import batch_stem, like_hardware
from cuwhy._pytorch import cudnn, environment


def has_cuda() -> bool:
    """False for a build for the CPU, and for another module of this name."""
    return hasattr(getattr(torch, "_C", None), "_cuda_init")


def install() -> None:
    if not has_cuda():
        return
    from cuwhy._pytorch import operators
    from cuwhy._pytorch.origins import loading

    cudnn.switch_off()
    if os.path.exists(batch_stem() + ".json"):
        from cuwhy._recorder import feeding

        # First, so that a bad value is traced to the batch that was fed.
        feeding.install()
    loading.install()
    operators.on_import("aten")
    start_torch_cuda = torch._C._cuda_init

    def start_cuda() -> None:
        environment.enforce()
        start_torch_cuda()
        torch._C._cuda_init = start_torch_cuda
        try:
            on_cuda_start()
        except Exception as error:
            # Much of what we use is private, and a later PyTorch may have changed it.
            from cuwhy import _core

            reason = f"cuwhy could not set up its checks of operators: {error!r}"
            _core.record_unchecked(f"PyTorch {torch.__version__}", reason, help="please report this")

    torch._C._cuda_init = start_cuda


def on_cuda_start() -> None:
    from cuwhy import _core, _frames
    from cuwhy._pytorch import backward, errors, operators
    from cuwhy._pytorch.origins import kernels
    from cuwhy._pytorch.preconditions import cudnn_limits

    if not like_hardware():
        _frames.install()
        _core.name_operators("\n".join(operators.all_names()).encode())
        backward.install()
        errors.install()
        kernels.install()
        cudnn_limits.watch_recurrent_modules()
    _core.record_unchecked("cuDNN", "switched off, so other implementations ran in its place", executed=True)
    operators.on_cuda_start("aten")
    if "torchvision.extension" in sys.modules:
        operators.on_cuda_start("torchvision")
