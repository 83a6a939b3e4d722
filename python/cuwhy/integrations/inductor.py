"""Lets torch.compile(mode="reduce-overhead") run without PyTorch's caching allocator."""

from __future__ import annotations

from cuwhy.compat import libraries


def install() -> None:
    # Trees of graphs share that allocator's pools. Without them, each graph is captured by itself.
    settings = libraries.inductor_settings().triton
    if hasattr(settings, "cudagraph_trees"):
        settings.cudagraph_trees = False
