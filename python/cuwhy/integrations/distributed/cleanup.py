"""A rank that cleans up after a fault must fail in its next collective, as it would on a GPU.

Our faults are not sticky. So it would wait at a barrier for ranks that wait for it in another collective.
"""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

STICKY = re.compile(r"CUDA error: (device-side assert|an illegal|misaligned address|unspecified launch).*")
LONGEST_CHAIN = 20


def refuse_while_handling_fault() -> None:
    error = sys.exc_info()[1]
    for _ in range(LONGEST_CHAIN):
        if error is None:
            return
        fault = STICKY.search(str(error)) if isinstance(error, RuntimeError) else None
        if fault:
            raise RuntimeError(f"{fault.group()}\ncuwhy: a GPU takes part in no collective after this fault")
        error = error.__context__


def guard_barrier(c10d: Any) -> None:
    """A barrier has no tensor, so none of our kernels sees it."""
    barrier = c10d.barrier

    @functools.wraps(barrier)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        refuse_while_handling_fault()
        work = barrier(*args, **kwargs)
        # A job without NCCL has not loaded it.
        nccl = sys.modules.get("cuwhy.integrations.distributed.communicator")
        if nccl is not None:
            nccl.synchronize_all()
        return work

    c10d.barrier = guarded
