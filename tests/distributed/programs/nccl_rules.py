"""nccl_rules.py [fixed], under torchrun: what NCCL refuses and Gloo accepts. A comment marks each line."""

import contextlib
import os
import sys

import torch
import torch.distributed as dist

FIXED = sys.argv[1:] == ["fixed"]
rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")


@contextlib.contextmanager
def refused(words):
    try:
        yield
    except (RuntimeError, TypeError, ValueError) as error:
        assert not FIXED and words in str(error), error
    else:
        assert FIXED, words


column = torch.ones(4, 4).cuda()[:, 0]
with refused("contiguous"):
    dist.all_reduce(column.contiguous() if FIXED else column)  # strided
with refused("data type"):
    dist.all_reduce(torch.ones(4, dtype=torch.int32 if FIXED else torch.int16).cuda())  # int16
with refused("BAND"):
    dist.all_reduce(torch.ones(4).int().cuda(), dist.ReduceOp.MIN if FIXED else dist.ReduceOp.BAND)  # bitwise

sums = torch.ones(4).cuda()
work = dist.all_reduce(sums, async_op=True)
if FIXED:
    work.wait()
means = sums / 2  # no_wait
work.wait()

with refused("Duplicate GPU"):
    dist.all_reduce(torch.ones(4).cuda(rank if FIXED else 0), group=dist.new_group())  # shared_gpu
dist.barrier()
dist.destroy_process_group()
