"""Lets torch.compile(mode="reduce-overhead") run without PyTorch's caching allocator."""

from __future__ import annotations

from importlib import import_module


def install() -> None:
    # Trees of graphs share that allocator's pools. Without them, each graph is captured by itself.
    settings = import_module("torch._inductor.config").triton
    if hasattr(settings, "cudagraph_trees"):
        settings.cudagraph_trees = False
