"""Chooses how built-in operators run and are checked, from --ops and from what this PyTorch offers."""

from __future__ import annotations

import torch

from cuwhy.boot.options import like_hardware, option

HAS_HOST_OPERATORS = hasattr(torch, "library") and hasattr(torch.Tensor, "untyped_storage")
CAN_CALL_OWN_KERNELS = hasattr(getattr(torch, "library", None), "get_kernel")


def requested() -> str:
    # A GPU computes its products in a library, and not on the host.
    if like_hardware() and option("ops") == "auto" and has_ptx():
        return "kernels"
    return option("ops")


def all_names() -> list[str]:
    if hasattr(torch._C, "_dispatch_get_all_op_names"):
        return torch._C._dispatch_get_all_op_names()
    return [f"{schema.name}.{schema.overload_name}" for schema in torch._C._jit_get_all_schemas()]


def has_ptx() -> bool:
    return "compute_" in (torch._C._cuda_getArchFlags() or "")


def mode() -> str:
    """`kernels`, `host`, or `auto` for kernels with the products on the host."""
    if not HAS_HOST_OPERATORS:
        return "kernels"
    if requested() == "auto" and not (has_ptx() and CAN_CALL_OWN_KERNELS):
        return "host"
    return requested()


def on_import(namespace: str) -> None:
    """Functions must be wrapped before the program imports them by name."""
    if CAN_CALL_OWN_KERNELS or mode() == "host" or like_hardware():
        return
    from cuwhy.ops.intercept import functions

    if namespace == "aten":
        functions.wrap_pytorch()
    else:
        functions.wrap_torchvision()


def on_cuda_start(namespace: str) -> None:
    from cuwhy.native import core

    if not HAS_HOST_OPERATORS:
        if requested() == "host" and namespace == "aten":
            core.record_unchecked(
                "--ops host", "needs PyTorch 2.0 or later, so operators ran as kernels", executed=True
            )
        return
    from cuwhy.ops.executors.coverage import Share
    from cuwhy.ops.intercept import dispatcher

    share = {"kernels": Share.CLOSED_LIBRARIES, "auto": Share.PRODUCTS_TOO, "host": Share.EVERYTHING}[mode()]
    if namespace != "aten" and mode() == "auto":
        # It may be a release wheel beside a PyTorch that has PTX.
        share = Share.EVERYTHING
    checks_kernels = CAN_CALL_OWN_KERNELS and share is not Share.EVERYTHING and not like_hardware()
    dispatcher.register(namespace, share, keeps_own_kernels=checks_kernels)
