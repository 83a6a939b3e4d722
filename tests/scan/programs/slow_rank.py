"""Rank 0, which has the store, ends as soon as it can. Rank 1 is slow, and then reads more data alone."""

import socket
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader


def slowly(get):
    return lambda *arguments: time.sleep(0.3) or get(*arguments)


def main(rank, port):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
    if rank == 1:
        dist.Store.get = slowly(dist.Store.get)
    for batch in DataLoader(torch.arange(4), 4):
        dist.all_reduce(batch.cuda())
    if rank == 1:
        print(sum(batch.cuda().sum().item() for batch in DataLoader(torch.arange(5), 4)))


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torch.multiprocessing.start_processes(main, (port,), 2, start_method="fork")
