"""many_tensors.py STRATEGY ELEMENTS: prints what its batches leave in descriptors and in /dev/shm."""

import gc
import json
import os
import sys

import torch

STRATEGY, ELEMENTS = sys.argv[1], int(sys.argv[2])


class Detections(torch.utils.data.Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, number):
        return torch.full((ELEMENTS,), float(number)), {name: torch.ones(4) for name in "abcdef"}


def files_open():
    links = [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]
    return sum("/torch_" in link for link in links)


def bytes_mapped():
    with open("/proc/self/maps") as maps:
        ranges = [line.split()[0].split("-") for line in maps if "/dev/shm/torch_" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


torch.multiprocessing.set_sharing_strategy(STRATEGY)
if sys.argv[3:] == ["small"]:
    # A container's 64 MiB, which a test has no right to mount.
    os.statvfs = lambda path: os.statvfs_result((4096, 4096, 16384, 16384, 16384, 0, 0, 0, 0, 255))
loader = torch.utils.data.DataLoader(Detections(), batch_size=8, num_workers=1, collate_fn=list)
for batch in loader:
    during = files_open()
    assert batch[-1][0][-1] % 8 == 7
del batch
gc.collect()
print(json.dumps({"during": during, "files": files_open(), "mapped": bytes_mapped()}))
