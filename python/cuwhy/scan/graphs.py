"""PyTorch Geometric joins a batch's graphs. An edge to a missing node then crashes only in the last graph."""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any

import torch

from cuwhy.compat import loader as loaders
from cuwhy.provenance.sources import file_lists
from cuwhy.provenance.sources.loading import Loaded

MOST_REORDERED = 16

_reordered = itertools.count()


def with_stray_edges(loaded: Loaded, loader: Any) -> list[Loaded]:
    """The batch as another shuffle would give it, with such a graph last."""
    batch = loaded.batch
    if type(batch).__name__ != "DataBatch" or not isinstance(loader.sampler, torch.utils.data.RandomSampler):
        return []
    edges, ends = getattr(batch, "edge_index", None), getattr(batch, "ptr", None)
    if type(edges) is not torch.Tensor or ends is None or not loaded.samples:
        return []
    graphs = torch.bucketize(edges, ends[1:], right=True)
    stray = graphs.min(0).values[graphs[0] != graphs[1]].unique().tolist()
    found = []
    for row in stray:
        if next(_reordered) < MOST_REORDERED and row < len(loaded.samples):
            samples = [*loaded.samples[:row], *loaded.samples[row + 1 :], loaded.samples[row]]
            found.append(
                dataclasses.replace(
                    loaded,
                    fetch=file_lists.from_now(),
                    batch=loaders.fetch_with(loader.dataset, loader.collate_fn, samples),
                    samples=samples,
                )
            )
    return found
