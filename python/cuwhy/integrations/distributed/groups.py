"""A process group that asks for NCCL gets Gloo, and still says that it is NCCL."""

from __future__ import annotations

import functools
import inspect
import sys
from importlib import import_module
from typing import Any

import torch

from cuwhy.compat import distributed
from cuwhy.compat.features import feature
from cuwhy.integrations.distributed import cleanup
from cuwhy.native import journal
from cuwhy.native.facts import fact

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
        journal.append_unchecked(fact("feature.nccl"), fact("nccl.too-old"), executed=True)
        return
    from cuwhy.integrations.distributed.communicator import Communicator, communicators

    backend = distributed.backend_of(group, torch.device("cuda"))
    communicators[backend] = Communicator(backend, store)


def on_gloo(c10d: Any, new_group: Any) -> Any:
    signature = inspect.signature(new_group)

    @functools.wraps(new_group)
    def new_group_on_gloo(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        _, rank, members = call.args[:3]
        if not members:
            journal.append({"rank": rank})
        if hasattr(c10d, "BackendConfig"):
            with feature(fact("feature.collectives"), is_check=True):
                import_module("cuwhy.integrations.distributed.collectives").install()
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
        names = distributed.group_table()
        if group in names:
            names[group] = (asked, *names[group][1:])
            take_on_nccls_part(c10d, group, store=names[group][1])
        return result

    return new_group_on_gloo


def install() -> None:
    c10d = sys.modules[distributed.C10D]
    cleanup.guard_barrier(c10d)
    distributed.wrap_new_group(functools.partial(on_gloo, c10d))
