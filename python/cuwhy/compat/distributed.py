"""The inside of torch.distributed, and of nn.DataParallel's copies."""

from __future__ import annotations

from typing import Any, Callable

import torch

from cuwhy.compat.names import optional, private, replace

C10D = "torch.distributed.distributed_c10d"


def wrap_new_group(wrap: Callable[[Any], Any]) -> None:
    """Every way to a group leads through it, also those that bypass the public functions."""
    replace(C10D + ":_new_process_group_helper", wrap)


def group_table() -> dict[Any, Any]:
    """For each group, its backend's name and its store."""
    world = optional(C10D + ":_world")
    return private(C10D + ":_pg_map") if world is None else world.pg_map


def backend_of(group: Any, device: torch.device) -> Any:
    return group._get_backend(device)


def work_from_future(future: Any) -> Any:
    return private("torch._C:_distributed_c10d._create_work_from_future")(future)


def replace_coalescing(start: Callable[..., None], end: Callable[..., Any]) -> None:
    """Also probes what the collectives will use."""
    private(C10D + ":ProcessGroup._get_backend")
    private("torch._C:_distributed_c10d._create_work_from_future")
    replace(C10D + ":ProcessGroup._start_coalescing", lambda _: start)
    replace(C10D + ":ProcessGroup._end_coalescing", lambda _: end)


def replace_broadcasts(plain: Any, with_outputs: Any, coalesced: Any) -> None:
    replace("torch._C:_broadcast", lambda _: plain)
    replace("torch._C:_broadcast_out", lambda _: with_outputs)
    replace("torch._C:_broadcast_coalesced", lambda _: coalesced)


def default_store() -> Any:
    return private("torch.distributed.distributed_c10d:_get_default_store")()
