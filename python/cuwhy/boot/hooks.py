"""Waits for the imports that matter. Every Python process pays for this, so it imports little."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader

from cuwhy.compat import INDUCTOR_KERNELS, INDUCTOR_SETTINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

# (their module, our module): our `prepare(spec)` is called just before theirs runs.
BEFORE_IMPORT = [
    ("torch", "cuwhy.boot.allocator"),
]

# Of CUDA, beside PyTorch and Triton.
OTHER_CLIENTS = ("cuda.bindings.driver", "cuda.bindings.runtime", "cupy", "numba.cuda", "pycuda")
LIBRARIES_WITH_RULES = [
    ("torchvision.extension", "cuwhy.integrations.torchvision"),
    ("liger_kernel.ops.cross_entropy", "cuwhy.integrations.liger"),
    ("liger_kernel.ops.fused_linear_cross_entropy", "cuwhy.integrations.liger"),
]
# (their module, our module): our `install()` is called as soon as theirs has run.
AFTER_IMPORT = [
    ("torch", "cuwhy.boot.under_run"),
    ("torch", "cuwhy.boot.failures"),
    ("torch.cuda.nccl", "cuwhy.integrations.distributed.data_parallel"),
    ("torch.distributed.distributed_c10d", "cuwhy.integrations.distributed.groups"),
    ("unittest.runner", "cuwhy.integrations.unittest"),
    ("pytest", "cuwhy.integrations.pytest"),
    ("IPython.core.interactiveshell", "cuwhy.integrations.ipython"),
    (INDUCTOR_SETTINGS, "cuwhy.integrations.inductor"),
    (INDUCTOR_KERNELS, "cuwhy.provenance.compiled"),
    ("triton", "cuwhy.integrations.triton"),
    ("torchsparse.nn.functional.conv.conv_mode", "cuwhy.integrations.torchsparse"),
    ("torchsparse.nn.functional.conv.kmap.build_kmap", "cuwhy.integrations.torchsparse"),
    ("cupy", "cuwhy.integrations.cupy"),
    ("datasets", "cuwhy.integrations.datasets"),
    ("pyarrow.parquet", "cuwhy.integrations.pyarrow"),
    ("numba.cuda.cudadrv.driver", "cuwhy.integrations.numba"),
    *LIBRARIES_WITH_RULES,
    *((client, ours) for client in OTHER_CLIENTS for ours in ("cuwhy.native.frames", "cuwhy.boot.failures")),
]

# The same under `cuwhy record`, which changes nothing in how the program runs.
WHEN_RECORDED = [
    ("torch", "cuwhy.boot.under_record"),
    ("datasets", "cuwhy.integrations.datasets"),
    ("pyarrow.parquet", "cuwhy.integrations.pyarrow"),
    ("torch", "cuwhy.boot.failures"),
    *((client, "cuwhy.boot.recorded_frames") for client in OTHER_CLIENTS),
    *((client, "cuwhy.boot.recorded_children") for client in OTHER_CLIENTS),
    ("cupy", "cuwhy.integrations.recorded_cupy"),
    *LIBRARIES_WITH_RULES,
]

WHEN_SCANNED = [
    ("huggingface_hub.hf_api", "cuwhy.integrations.hub"),
    ("transformers.modeling_utils", "cuwhy.integrations.pretrained"),
    ("transformers.trainer_callback", "cuwhy.integrations.trainer"),
    ("lightning.pytorch.loops.training_epoch_loop", "cuwhy.integrations.lightning"),
    ("pytorch_lightning.loops.training_epoch_loop", "cuwhy.integrations.lightning"),
]

# Read now, since the program may clear its environment.
SESSION = os.environ.get("CUWHY_SESSION", "")
RECORDING = os.environ.get("CUWHY_RECORDING", "")
WITHOUT = os.environ.get("CUWHY_WITHOUT", "").split(",")
IS_GUARDED = bool(RECORDING and os.environ.get("CUWHY_GUARD"))
ON_VIRTUAL_DEVICE = bool(SESSION)
IS_SCAN = bool(SESSION and os.environ.get("CUWHY_SCAN"))
if IS_SCAN:
    AFTER_IMPORT += WHEN_SCANNED
if not ON_VIRTUAL_DEVICE:
    # `--guard` needs each tensor to be an allocation of its own too.
    BEFORE_IMPORT = BEFORE_IMPORT if IS_GUARDED else []
    AFTER_IMPORT = [(INDUCTOR_SETTINGS, "cuwhy.integrations.inductor")] if IS_GUARDED else []
if RECORDING:
    AFTER_IMPORT += [
        each for each in WHEN_RECORDED if each not in AFTER_IMPORT or each not in LIBRARIES_WITH_RULES
    ]

if IS_GUARDED:
    AFTER_IMPORT.append(("cupy", "cuwhy.integrations.guarded_cupy"))

# What is compiled for the virtual device must never be found by a later run on a GPU.
COMPILE_CACHES = {
    "PYTORCH_KERNEL_CACHE_PATH": "torch-kernels",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "CUPY_CACHE_DIR": "cupy",
    "NUMBA_CACHE_DIR": "numba",
}

STARTED_AS_PID = os.getpid()
PACKAGE = os.path.dirname(os.path.dirname(__file__))
WATCHED = {theirs for theirs, _ in BEFORE_IMPORT + AFTER_IMPORT}


def redirect_caches() -> None:
    if not ON_VIRTUAL_DEVICE:
        return
    for variable, name in COMPILE_CACHES.items():
        os.environ[variable] = os.path.join(SESSION, "scratch", name)


def adapt(theirs: str, ours: str, step: str, *arguments: Any) -> None:
    from cuwhy.compat.features import feature

    with feature(theirs, is_check=True):
        getattr(import_module(ours), step)(*arguments)


class OwnLoader(SourceFileLoader):
    def set_data(self, path: str, data: Any, **options: Any) -> None:
        """Writes no bytecode."""


class WatchingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        spec = self._spec
        module.__loader__ = spec.loader = self._loader
        # Again, since the program may have chosen caches of its own by now.
        redirect_caches()
        for theirs, ours in BEFORE_IMPORT:
            if theirs == spec.name:
                adapt(theirs, ours, "prepare", spec)
        self._loader.exec_module(module)
        for theirs, ours in AFTER_IMPORT:
            if theirs == spec.name:
                adapt(theirs, ours, "install")


class Finder:
    def __init__(self) -> None:
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.startswith("cuwhy."):
            spec = self._ask_others(name, path, target)
            if spec is not None and spec.origin is not None:
                spec.loader = OwnLoader(name, spec.origin)
            return spec
        if name not in WATCHED:
            return None
        spec = self._ask_others(name, path, target)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = WatchingLoader(spec)  # type: ignore[assignment]
        return spec

    def _ask_others(self, name: str, path: Any, target: Any) -> ModuleSpec | None:
        # Another hook like this one may ask us in turn.
        if name in self._asking:
            return None
        self._asking.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            return next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._asking.discard(name)


def install() -> None:
    redirect_caches()
    sys.meta_path.insert(0, Finder())
    import_module("cuwhy.boot.opened").install()
