"""What happens when a recorded process imports PyTorch. Its allocator and cuDNN stay as they are."""

from __future__ import annotations

import atexit
import os
from importlib import import_module

import torch

from cuwhy.boot import recorded_frames
from cuwhy.compat import features


def install() -> None:
    if not hasattr(getattr(torch, "_C", None), "_cuda_init"):
        return
    with features.or_without("the batches"):
        import_module("cuwhy.bundles.batches").install()
    with features.or_without("the preconditions"):
        import_module("cuwhy.ops.observers.announce").install()
    with features.or_without("the operators"):
        torch.cuda._lazy_call(on_cuda_start)


def on_cuda_start() -> None:
    recorded_frames.install()
    with features.or_without("the operators"):
        from cuwhy.compat import autograd
        from cuwhy.native import recorder
        from cuwhy.ops import modes

        recorder.start()
        atexit.register(recorder.finish)
        recorder.name_operators("\n".join(modes.all_names()).encode())
        autograd.follow_engine(library)
    if os.environ.get("CUWHY_CAPTURE"):
        with features.or_without("--capture"):
            import_module("cuwhy.ops.observers.capture").install()
