"""PyTorch's CUDA build, and the moment at which it starts CUDA."""

from __future__ import annotations

from typing import Any, Callable

import torch

from cuwhy.compat.names import optional, private, replace

current_stream = optional(
    "torch._C:_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)
# The public functions only call these, which are asked for each operator or batch.
current_device = optional("torch._C:_cuda_getDevice", torch.cuda.current_device)
is_deterministic = optional(
    "torch._C:_get_deterministic_algorithms", torch.are_deterministic_algorithms_enabled
)


def has_ptx(arch: int) -> bool:
    """After this, a forked child cannot use CUDA. The public function would also wait for its start."""
    flags = (optional("torch._C:_cuda_getArchFlags", str)() or "").split()
    # For these GPUs PyTorch launches kernels that have a body in their own code alone.
    wanted = ("compute_90", "compute_100") if arch // 10 in (9, 10) else ("compute_",)
    return any(flag.startswith(wanted) for flag in flags)


def around_start(before: Callable[[], None], after: Callable[[], None]) -> None:
    path = "torch._C:_cuda_init"

    def with_ours(start: Callable[[], None]) -> Callable[[], None]:
        def start_once() -> None:
            before()
            start()
            replace(path, lambda _: start)
            after()

        return start_once

    replace(path, with_ours)


def after_start(callback: Callable[[], None]) -> None:
    private("torch.cuda:_lazy_call")(callback)


def library_path() -> str:
    """Of the binary through which all of libtorch's symbols can be found."""
    return private("torch._C:__file__")


def operator_names() -> list[str]:
    listed: Any = optional("torch._C:_dispatch_get_all_op_names")
    if listed is not None:
        return listed()
    return [f"{schema.name}.{schema.overload_name}" for schema in private("torch._C:_jit_get_all_schemas")()]
