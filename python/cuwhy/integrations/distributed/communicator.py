"""NCCL's part in a group that asked for it: its rules, and the stream in which its asynchronous calls run."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch

from cuwhy.integrations.distributed import nccl_rules
from cuwhy.native import core

# By the Gloo backend that stands in.
communicators: dict[Any, Communicator] = {}


class Communicator:
    def __init__(self, backend: Any, store: Any) -> None:
        self._backend = backend
        self._store = store
        self._strangers = set(range(backend.size())) - {backend.rank()}
        self._streams: dict[torch.device, Any] = {}

    def check(self, operator: str, arguments: dict[str, Any], device: torch.device) -> None:
        nccl_rules.check_arguments(operator, arguments)
        if not self._strangers or operator == "recv_any_source_":
            return
        nccl_rules.publish_gpu(self._store, self._backend.rank(), device)
        peer = arguments.get("dst", arguments.get("src"))
        if peer is None:
            # Unlike a wait at the store, this ends if a peer has died.
            self._backend.barrier().wait()
        # Of two ranks that only send and receive, the later one sees the other's.
        peers = self._strangers if peer is None else self._strangers & {peer}
        self._strangers -= nccl_rules.check_own_gpu(self._store, self._backend.rank(), peers, device)

    @contextlib.contextmanager
    def in_stream(self, device: torch.device, is_asynchronous: bool) -> Iterator[None]:
        """A call comes after the group's earlier ones, and after the caller's work so far."""
        caller = torch.cuda.current_stream(device)
        if not is_asynchronous:
            if device in self._streams:
                caller.wait_stream(self._streams[device])
            yield
            return
        if device not in self._streams:
            # From the pool that programs seldom use, since two of its streams may be the same one.
            self._streams[device] = torch.cuda.Stream(device, priority=-1)
        self._streams[device].wait_stream(caller)
        with torch.cuda.stream(self._streams[device]):
            yield

    def synchronize(self) -> None:
        for stream in self._streams.values():
            stream.synchronize()


def count_polls_as_waits() -> None:
    """NCCL's answer comes from an event, so the host has seen the work of its stream."""
    is_completed = torch.distributed.Work.is_completed

    def query(work: Any) -> bool:
        if not is_completed(work):
            return False
        for communicator in communicators.values() if core.thread_mode() == core.EAGER else ():
            communicator.synchronize()
        return True

    torch.distributed.Work.is_completed = query


def synchronize_all() -> None:
    """NCCL's barrier makes the host wait for the GPU."""
    if torch.cuda.is_initialized():
        for communicator in communicators.values():
            communicator.synchronize()
        torch.cuda.current_stream().synchronize()
