"""A process group that asks for NCCL gets Gloo, and still says that it is NCCL."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

from cuwhy.integrations.distributed import cleanup
from cuwhy.native import journal

# Only NCCL understands these. Without a device, new groups are made afresh and not split from the first.
NCCL_PARAMETERS = ("backend_options", "pg_options", "device_id")


def with_gloo(c10d: Any, backend: str) -> str:
    if not hasattr(c10d, "BackendConfig"):
        # Before PyTorch 2.0, one backend serves all devices.
        return "gloo" if backend == "nccl" else backend
    backends = c10d.BackendConfig(backend).get_device_backend_map()
    if not any("nccl" in name for name in backends.values()):
        return backend
    return ",".join(f"{device}:{'gloo' if 'nccl' in name else name}" for device, name in backends.items())


def take_on_nccls_part(c10d: Any, group: Any, store: Any) -> None:
    if not hasattr(getattr(c10d, "Work", None), "boxed"):
        reason = "this PyTorch is too old for cuwhy to see its collectives, so Gloo's rules applied"
        journal.append({"unchecked": {"name": "NCCL's rules", "reason": reason, "executed": True}})
        return
    import torch

    from cuwhy.integrations.distributed.communicator import Communicator, communicators

    backend = group._get_backend(torch.device("cuda"))
    communicators[backend] = Communicator(backend, store)


def install() -> None:
    c10d: Any = sys.modules["torch.distributed.distributed_c10d"]
    cleanup.guard_barrier(c10d)
    # Every way to a group leads through here, also those that bypass the public functions.
    new_group = c10d._new_process_group_helper
    signature = inspect.signature(new_group)

    @functools.wraps(new_group)
    def new_group_on_gloo(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        _, rank, members = call.args[:3]
        if not members:
            journal.append({"rank": rank})
        if hasattr(c10d, "BackendConfig"):
            from cuwhy.integrations.distributed import collectives

            collectives.install()
        asked = call.arguments["backend"]
        given = with_gloo(c10d, asked)
        if given == asked:
            return new_group(*args, **kwargs)
        call.arguments.update(
            {name: None for name in NCCL_PARAMETERS if name in call.arguments}, backend=given
        )
        result = new_group(*call.args, **call.kwargs)
        # Programs choose the device of their collectives by the backend's name.
        group = result[0] if isinstance(result, tuple) else result
        names = c10d._world.pg_map if hasattr(c10d, "_world") else c10d._pg_map
        if group in names:
            names[group] = (asked, *names[group][1:])
            take_on_nccls_part(c10d, group, store=names[group][1])
        return result

    c10d._new_process_group_helper = new_group_on_gloo
