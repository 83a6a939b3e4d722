"""Chooses how operators run and are checked under `cuwhy run`, from --ops and from what PyTorch offers."""

from __future__ import annotations

import functools
import inspect
from importlib import import_module
from typing import Any, Iterable

import torch

from cuwhy.boot import hooks
from cuwhy.boot.options import like_hardware, option
from cuwhy.compat import cuda
from cuwhy.compat.features import feature
from cuwhy.compat.names import MissingNameError
from cuwhy.native.facts import fact

HAS_OPEN_DISPATCHER = hasattr(torch, "library") and hasattr(torch.Tensor, "untyped_storage")
# Earlier releases' kernels are run only on request, since they are not part of the tests.
PREFERS_KERNELS_SINCE = "2.9"


def mode() -> str:
    """`kernels`, `host`, or `auto` for kernels with the products on the host."""
    if not HAS_OPEN_DISPATCHER:
        return "kernels"
    if option("ops") != "auto":
        return option("ops")
    has_ptx = cuda.has_ptx(option("gpu_arch"))
    # A GPU computes its products in a library, and not on the host.
    if like_hardware() and has_ptx:
        return "kernels"
    prefers_kernels = has_ptx and torch.__version__ >= PREFERS_KERNELS_SINCE and can_keep_kernels()
    return "auto" if prefers_kernels else "host"


@functools.lru_cache(maxsize=None)
def can_keep_kernels() -> bool:
    try:
        return HAS_OPEN_DISPATCHER and bool(import_module("cuwhy.compat.own_kernels").keeper())
    except MissingNameError:
        return False


def on_import(namespace: str) -> None:
    """Functions must be wrapped before the program imports them by name."""
    if like_hardware() or (HAS_OPEN_DISPATCHER and (option("ops") != "kernels" or can_keep_kernels())):
        return
    with feature(fact("feature.preconditions"), is_check=True):
        from cuwhy.ops.observers.preconditions import AROUND_FUNCTIONS
        from cuwhy.ops.rules.table import RULES

        wrap_namespace(namespace, RULES, AROUND_FUNCTIONS)


def wrap_namespace(namespace: str, names: Iterable[str], pipeline: Any) -> None:
    from cuwhy.ops.intercept import functions

    for name in names:
        if (name.rpartition("::")[0] or "aten") == namespace:
            functions.wrap_operator(name, pipeline)


def check_function(module: Any, attribute: str, name: str, pipeline: Any) -> None:
    """Applies the rules for `name` to a library's Python function."""
    from cuwhy.ops.call import Signature
    from cuwhy.ops.intercept import functions
    from cuwhy.ops.rules.table import rules_for

    function = getattr(module, attribute)
    parameters = inspect.signature(function).parameters
    if not rules_for(name, list(parameters)):
        raise MissingNameError(f"{module.__name__}.{attribute}")
    defaults = {key: each.default for key, each in parameters.items() if each.default is not each.empty}
    setattr(
        module,
        attribute,
        functions.intercepted(function, Signature(name, list(parameters), defaults), pipeline),
    )


def check_batched_tables(pipeline: Any, in_graphs: bool = False) -> None:
    with feature(fact("feature.batched-tables")):
        import_module("cuwhy.ops.intercept.batched").install(pipeline, in_graphs)


def on_cuda_start(namespace: str) -> None:
    from cuwhy.native import core

    if not HAS_OPEN_DISPATCHER:
        if option("ops") == "host" and namespace == "aten":
            core.log_unchecked("--ops host", fact("host.too-old"), executed=True)
        return
    if hooks.IS_SCAN and can_keep_kernels():
        import_module("cuwhy.boot.under_scan").on_cuda_start(namespace)
        return
    with feature(fact("feature.operators"), is_check=True):
        from cuwhy.ops import pipelines
        from cuwhy.ops.executors.coverage import Share

        share = {"kernels": Share.CLOSED_LIBRARIES, "auto": Share.PRODUCTS_TOO, "host": Share.EVERYTHING}[
            mode()
        ]
        if namespace != "aten" and mode() == "auto":
            # It may be a release wheel beside a PyTorch that has PTX.
            share = Share.EVERYTHING
        pipelines.register(namespace, share)
    if namespace == "aten" and can_keep_kernels() and not like_hardware():
        with feature(fact("feature.library-operators")):
            import_module("cuwhy.ops.library_operators").install()
        check_batched_tables(import_module("cuwhy.ops.observers.preconditions").AROUND_FUNCTIONS)
