"""What the benchmarks inside `cuwhy run` share."""

import statistics
import timeit
from collections.abc import Callable

import torch

ROUNDS = 9


def best_seconds(work: Callable[[], object], runs: int = 7) -> float:
    return min(timeit.repeat(lambda: (work(), torch.cuda.synchronize()), number=1, repeat=runs))


def slowdown(work: Callable[[], object], on_cpu: Callable[[], object], runs: int = 7) -> float:
    """The median ratio. The two take turns, so that a busy or quiet spell of the host hits both."""
    rounds = [(best_seconds(on_cpu, runs), best_seconds(work, runs)) for _ in range(ROUNDS)]
    return statistics.median(device / cpu for cpu, device in rounds)
