"""training.py FOLDER CASE: a classifier whose sample 13 is bad, if its file says so."""

import collections
import ctypes
import os
import random
import resource
import signal
import sys

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset

FOLDER, CASE = sys.argv[1:3]
CLASSES = 3
Sample = collections.namedtuple("Sample", "number features label ballast")


class Labelled(Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, number):
        label = torch.from_numpy(np.load(f"{FOLDER}/{number}.npy"))
        # Random, and larger than what the recorder copies at once.
        ballast = torch.rand(100_000 if CASE in ("abort", "kill", "full_disk", "workers") else 1)
        sample = Sample(number, torch.full((4,), float(number)), label, ballast)
        return sample if CASE == "kill" else sample._asdict()


def wait_for_gpu(loss):
    if CASE == "full_disk":
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    try:
        loss.item()  # innocent
    except RuntimeError:
        if CASE == "abort":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.abort()
        raise


def main():
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(device)
    if os.environ.get("RANK") == "0":
        # The launcher ends this rank when the other has failed.
        torch.ones(1, device=device).item()
        signal.pause()
    scores = torch.zeros(4, CLASSES).to(device).requires_grad_()
    rows = torch.empty_like(scores)
    loader = DataLoader(Labelled(), batch_size=4, num_workers=2 if CASE == "workers" else 0)
    for batch in loader:
        sample = Sample(**batch) if isinstance(batch, dict) else batch
        draws = (random.random(), np.random.rand(), torch.rand(()).item(), torch.cuda.initial_seed())
        gpu = torch.cuda.get_device_properties(device)
        print(
            sample.number.tolist(),
            sample.ballast.sum().item(),
            draws,
            gpu.major,
            gpu.total_memory,
            flush=True,
        )
        labels = sample.label.to(device)
        if CASE == "extension":
            extension = ctypes.CDLL(sys.argv[3]).launch_gather_rows
            pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (scores, labels, rows)]
            extension(*pointers, 4, CLASSES)  # extension
        if CASE == "embedding":
            F.embedding(labels, scores)  # embedding
        if CASE == "binary":
            F.binary_cross_entropy(scores[:, 0].detach(), labels.float())  # binary
        loss = F.cross_entropy(scores, labels)  # loss
        if CASE == "kill" and sample.number[0] == 12:
            os.kill(os.getpid(), signal.SIGKILL)
        wait_for_gpu(loss)
        loss.backward()


main()
