"""named_tensors.py LIBRARY: misuses the kernels of gather_rows.cu, in calls that no operator hook sees."""

import ctypes
import sys
import types

import numpy as np
import torch
from cases import collector, run_each
from torch import nn
from torch.utils.data import DataLoader

CASES, case = collector()


def bind(loader):
    launch = loader(sys.argv[1]).launch_gather_rows
    launch.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int] * 2
    return launch


# pybind11 keeps the GIL during a call, and the dispatcher gives it up.
with_gil, without_gil = bind(ctypes.PyDLL), bind(ctypes.CDLL)
out = torch.zeros(8, 4).cuda()


class Lookup(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.ones(10, 4))

    def forward(self, ids):
        assert with_gil(self.table.data_ptr(), ids.data_ptr(), out.data_ptr(), ids.numel(), 4) == 0


class Files:
    def __len__(self):
        return 4

    def __getitem__(self, number):
        return np.load(f"ids{number}.npy")


@case
def large_id_from_a_file():
    for number in range(4):
        np.save(f"ids{number}.npy", [number, 1234567 if number == 3 else 0])
    for batch in DataLoader(Files(), batch_size=2):
        torch.embedding(out, batch.cuda())


@case
def id_from_a_file():
    for number in range(4):
        np.save(f"ids{number}.npy", [number, 9, 12 if number == 3 else 0])
    model = nn.Sequential(Lookup()).cuda()
    for batch in DataLoader(Files(), batch_size=2):
        model(batch.cuda())


@case
def expanded():
    table, ids = torch.ones(1, 4).cuda().expand(10, 4), torch.tensor([1]).cuda()
    assert without_gil(table.data_ptr(), ids.data_ptr(), out.data_ptr(), 1, 4) == 0


@case
def narrow_ids():
    table, ids = torch.ones(10, 4).cuda(), torch.zeros(4, dtype=torch.int32).cuda()
    assert without_gil(table.data_ptr(), ids.data_ptr(), out.data_ptr(), 4, 4) == 0


@case
def left_on_the_cpu():
    table, ids = torch.ones(10, 4).cuda(), torch.tensor([1])
    assert without_gil(table.data_ptr(), ids.data_ptr(), out.data_ptr(), 1, 4) == 0


def pointer(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


@case
def held_by_a_launcher():
    # Triton's kernels are objects that hold their function's globals.
    table, ids = torch.ones(10, 4).cuda(), torch.tensor([10]).cuda()
    jit = types.SimpleNamespace(run=with_gil, __globals__={"ids": ids}, last_table=table)
    assert jit.run(table.data_ptr(), ids.data_ptr(), out.data_ptr(), 1, 4) == 0


@case
def one_pair_too_many():
    pairs = torch.ones(4, 2).cuda()
    assert ctypes.CDLL(sys.argv[1]).launch_sum_pairs(pointer(pairs), pointer(out), 5) == 0


@case
def every_pair():
    pairs = torch.ones(4, 2).cuda()
    assert ctypes.CDLL(sys.argv[1]).launch_sum_pairs(pointer(pairs), pointer(out), 4) == 0


@case
def two_races():
    ends = torch.zeros(2, dtype=torch.int32).cuda()
    ctypes.CDLL(sys.argv[1]).launch_keep_ends(pointer(ends))


@case
def bfloat_rate():
    rates = torch.tensor([1, -2], dtype=torch.bfloat16).cuda()
    assert ctypes.CDLL(sys.argv[1]).launch_require_positive(pointer(rates), 2) == 0


run_each(CASES)
