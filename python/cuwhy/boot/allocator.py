"""Makes each of PyTorch's storages one exact allocation. Its libraries read these variables as they load."""

from __future__ import annotations

import contextlib
import os
import re
from importlib.machinery import ModuleSpec

from cuwhy.boot import hooks
from cuwhy.boot.options import like_hardware

ALLOCATOR_VARIABLES = ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING")

_chosen: dict[str, str] = {}


def installed_version(spec: ModuleSpec) -> tuple[int, int] | None:
    try:
        with open(os.path.join(os.path.dirname(spec.origin or ""), "version.py"), encoding="utf-8") as file:
            match = re.search(r"__version__[^=\n]*= *['\"](\d+)\.(\d+)", file.read())
    except OSError:
        return None
    return (int(match.group(1)), int(match.group(2))) if match else None


def prepare(spec: ModuleSpec) -> None:
    version = installed_version(spec)
    if version is not None and version >= (2, 0):
        # Unlike switching the cache off, this keeps memory_allocated() and OutOfMemoryError.
        _chosen["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
    else:
        _chosen["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    enforce()


def enforce() -> None:
    """Also for when CUDA starts, since programs set these variables after their imports too."""
    if hooks.IS_GUARDED or not like_hardware():
        for variable in ALLOCATOR_VARIABLES:
            os.environ.pop(variable, None)
        os.environ.update(_chosen)
    hooks.redirect_caches()
    if hooks.ON_VIRTUAL_DEVICE:
        # PyTorch warns if this folder is missing. A process that outlives its session must not remake that.
        with contextlib.suppress(OSError):
            os.mkdir(os.environ["PYTORCH_KERNEL_CACHE_PATH"])
