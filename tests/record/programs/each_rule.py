"""each_rule.py fixed | CASE...: a fault ends its context, so each bad case has a process of its own."""

import contextlib
import os
import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "pytorch/programs"))
from bad_arguments import CASES

if sys.argv[1:] == ["fixed"]:
    for case in CASES:
        case(True)
    # A call that PyTorch refuses has used none of its values.
    with contextlib.suppress(RuntimeError):
        torch.ones(3, 3).cuda().gather(0, torch.tensor([7]).cuda())
    torch.cuda.synchronize()
for case in [case for case in CASES if case.__name__ in sys.argv]:
    if os.fork() == 0:
        with contextlib.suppress(Exception):
            case(False)
        with contextlib.suppress(Exception):
            torch.cuda.synchronize()
        os._exit(0)
    os.wait()
