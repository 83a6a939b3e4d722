"""guarded.py [fixed]: a training step with a Triton kernel that writes one element too many."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def double(source, target, count):
    at = tl.arange(0, 256)
    tl.store(target + at, 2 * tl.load(source + at % 128), mask=at < count)


def step(model, optimizer):
    hidden = model(torch.ones(4, 8, device="cuda"))
    doubled = torch.empty(4, 32, device="cuda")  # allocation
    double[(1,)](hidden.detach(), doubled, 128 if "fixed" in sys.argv else 129)  # overrun
    (hidden * doubled).sum().backward()
    optimizer.step()


model = torch.nn.Linear(8, 32).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(3):
    step(model, optimizer)
assert torch.cuda.memory_allocated() >= 4 * 8 * 32
torch.cuda.synchronize()
