"""What keeping origins costs a clean ResNet-18 run.

    cuwhy run -- python benchmarks/origins.py

Steps with and without alternate. All of the DataLoader's work is counted as ours.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from cuwhy.native import core
from cuwhy.ops import memory
from cuwhy.provenance import kernels
from torch.utils.data import DataLoader
from training import resnet18, trainer

BATCH = 4
PAIRS = 12


class Images:
    def __init__(self, path: Path, count: int) -> None:
        self.path, self.count = path, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> tuple[Any, int]:
        return np.load(self.path), number % 10


def batches(count: int, side: int) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.npy")
        np.save(path, torch.randn(3, side, side).numpy())
        yield from DataLoader(Images(path, count * BATCH), BATCH)


@contextlib.contextmanager
def without_origins() -> Iterator[None]:
    core.set_annotator(core.Annotator(0))
    with mock.patch.dict(memory.ELEMENTS, clear=True):
        yield
    kernels.install()


def resident_mib() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


step = trainer(resnet18(), "cuda")
for more_steps, in_all in ((5, 5), (15, 20), (30, 50)):
    for batch in batches(more_steps, side=32):
        step(*batch)
    print(f"{resident_mib()} MiB after {in_all} small steps", flush=True)

kept, bare = [], []
start = time.process_time()
for batch in batches(PAIRS, side=224):
    step(*batch)
    kept.append(time.process_time() - start)
    with without_origins():
        start = time.process_time()
        step(*batch)
        bare.append(time.process_time() - start)
    start = time.process_time()
print(f"origins add {min(kept) / min(bare) - 1:.1%} to a step on {BATCH} images of 224 x 224")
