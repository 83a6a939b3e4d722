"""ranks.py [fixed]: two ranks train with DDP, and then with FSDP. One of them has the bad label."""

import socket
import sys

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def train(model, bad_sample):
    labels = torch.arange(800) % 4
    labels[bad_sample] = 0 if sys.argv[1:] == ["fixed"] else bad_sample
    data, optimizer = TensorDataset(torch.ones(800, 8192), labels), torch.optim.Adam(model.parameters())
    for inputs, labels in DataLoader(data, 4, sampler=DistributedSampler(data)):
        loss = F.cross_entropy(model(inputs.cuda()), labels.cuda())
        loss.backward()
        optimizer.step()
        dist.all_reduce(loss.detach())
        assert loss.isfinite()


def main(rank, port):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)

    def new_model():
        return torch.nn.Sequential(torch.nn.Linear(8192, 16384), torch.nn.Linear(16384, 4)).cuda()

    train(torch.nn.parallel.DistributedDataParallel(new_model()), 701)
    train(fully_shard(new_model()), 602)
    with open("/proc/self/status") as status:
        print(next(line for line in status if line.startswith("VmHWM")).split()[1] + " ", end="", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torch.multiprocessing.start_processes(main, (port,), 2, start_method="fork")
