"""reading_ahead.py ORDER FAULT: sample 21 is bad, and the program has gone past its batch when it uses it."""

import collections
import itertools
import sys

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset

ORDER, FAULT = sys.argv[1:]
labels = torch.arange(96) % 3
labels[21] = 7
with open("labels.csv", "w") as file:
    file.writelines(f"{line}\n" for line in ["label", *labels.tolist()])
with open("labels.csv") as file:
    labels = torch.tensor(list(map(int, file.readlines()[1:])))
loader = DataLoader(TensorDataset(torch.randn(96, 3), labels), batch_size=4)


def on_gpu(batch):
    return [tensor.cuda(non_blocking=True) for tensor in batch]


def groups_of(batches):
    return iter(lambda: list(itertools.islice(batches, 12)), [])


def copied_at_use():
    batches = iter(loader)
    for group in groups_of(batches):
        yield from map(on_gpu, group)


def copied_in_groups():
    """As Trainer does, which also counts the labels of the whole group first."""
    batches = map(on_gpu, loader)
    for group in groups_of(batches):
        sum(target.ne(-100).sum() for _, target in group)
        yield from group


def copied_twice():
    batches = iter(loader)
    for group in groups_of(batches):
        sum(target.cuda().ne(-100).sum() for _, target in group)
        yield from map(on_gpu, group)


def converted_far_ahead():
    """No copy of a batch is seen, so only its values tell which is in use."""
    ahead = collections.deque()
    for batch in loader:
        ahead.append([each.clone() for each in batch])
        if len(ahead) > 8:
            yield on_gpu(ahead.popleft())


def prefetched():
    side, ready = torch.cuda.Stream(), None
    for batch in loader:
        with torch.cuda.stream(side):
            ahead = on_gpu(batch)
        if ready is not None:
            yield ready
        torch.cuda.current_stream().wait_stream(side)
        ready = ahead


for scores, target in globals()[ORDER]():
    # Only strided kernels are given the batch itself.
    scores, target = scores.t().contiguous().t(), target[:, None].expand(4, 2).contiguous()[:, 0]
    for _ in range(20):
        scores = scores + 1
    if FAULT == "label":
        F.cross_entropy(scores, target).item()
    else:
        # The kernel that fails is given nothing that a batch holds.
        torch.ones(3, device="cuda")[target.sum(0, keepdim=True) // 3].item()
