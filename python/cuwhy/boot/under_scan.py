"""What `cuwhy scan` adds when PyTorch is imported, and when it starts CUDA."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
from importlib import import_module
from typing import Any, Callable, Iterator

import torch

from cuwhy.boot import failures
from cuwhy.compat.features import feature, tell_of_loss
from cuwhy.native.facts import fact
from cuwhy.ops import modes
from cuwhy.provenance.sources import loading

# Of the batches that the model was given, for one that accumulates gradients.
KEPT_BYTES = 256 << 20


@contextlib.contextmanager
def during_backward() -> Iterator[None]:
    from cuwhy.ops.executors.openmp import teams
    from cuwhy.scan import passes

    passes.job.backward_passes += 1
    with teams.during_backward():
        yield


def telling_of_compilation(compile: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile)
    def tell_and_compile(*args: Any, **kwargs: Any) -> Any:
        tell_of_loss(fact("scan.compiled"), fact("scan.runs-eagerly"))
        return compile(*args, **kwargs)

    return tell_and_compile


@functools.lru_cache(maxsize=None)
def finish(pid: int) -> None:
    if pid == os.getpid():
        with feature(fact("feature.scan"), is_check=True):
            import_module("cuwhy.scan.passes").finish()


def install() -> None:
    if not modes.can_keep_kernels():
        tell_of_loss(fact("feature.scan"), fact("scan.too-old"), fact("scan.use-run"), is_check=True)
        return
    loading.more_bytes = KEPT_BYTES
    with feature(fact("feature.scan-weights")):
        import_module("cuwhy.scan.weights").install()
    with feature(fact("feature.scan-batches"), is_check=True):
        import_module("cuwhy.scan.memory_use").watch_optimizers()
        import_module("cuwhy.scan.passes").install()
    import_module("cuwhy.scan.comparisons").install()
    torch.compile = telling_of_compilation(torch.compile)


def on_cuda_start(namespace: str) -> None:
    with feature(fact("feature.scan"), is_check=True):
        if namespace == "aten":
            import_module("cuwhy.scan.memory_use").start()
            atexit.register(finish, os.getpid())
            failures.after_child_process.append(functools.partial(finish, os.getpid()))
            modes.check_batched_tables(import_module("cuwhy.ops.scan_pipelines").AROUND_FUNCTIONS)
        import_module("cuwhy.ops.scan_pipelines").register(namespace)
