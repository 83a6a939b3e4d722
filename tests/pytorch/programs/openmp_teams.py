"""Prints how many threads there are during and after a backward pass, beyond those at the start."""

import os
import signal
import sys
import time
from pathlib import Path

import torch


def threads():
    # One that was joined may be listed for a moment longer.
    time.sleep(0.2)
    return sum(not name.read_text().startswith("cuwhy") for name in Path("/proc/self/task").glob("*/comm"))


def step(on_gradient):
    weights = torch.ones(1 << 18, device="cuda", requires_grad=True)
    weights.register_hook(on_gradient)
    weights.mul(2).sum().backward()
    assert weights.grad.sum().item() == 1 << 19


torch.set_num_threads(2)
torch.ones(1 << 18).sum()
if "forked" in sys.argv:
    child = os.fork()
    if child != 0:
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    signal.alarm(20)
    # As a DataLoader's worker does, since the team is not inherited.
    torch.set_num_threads(1)
    step(lambda gradient: None)
else:
    torch.cuda.init()
    start = threads()
    step(lambda gradient: print(threads() - start))
    print(threads() - start)
