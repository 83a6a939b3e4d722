"""Keeps the ranks of a job in step. Each has other new batches, and all must take as many steps."""

from __future__ import annotations

import collections
import datetime
import time

import torch

from cuwhy.compat import distributed

# For the others to start the same loop. After that, this rank is taken to read its data alone.
PATIENCE = 20
FOR_EVER = datetime.timedelta(days=7)

_passes: collections.Counter[str] = collections.Counter()
_alone: set[str] = set()


class Ranks:
    """Those that read one DataLoader together."""

    def __init__(self, place: str) -> None:
        _passes[place] += 1
        self._place, self._name, self._round = place, f"cuwhy/{place}/{_passes[place]}", 0
        self._is_shared: bool | None = None

    def _others_join(self) -> bool:
        is_shared = torch.distributed.is_available() and torch.distributed.is_initialized()
        if not is_shared or self._place in _alone or torch.distributed.get_world_size() == 1:
            return False
        store, size, deadline = (
            distributed.default_store(),
            torch.distributed.get_world_size(),
            time.monotonic() + PATIENCE,
        )
        store.add(self._name, 1)
        while store.add(self._name, 0) < size and time.monotonic() < deadline:
            time.sleep(0.01)
        # The first to decide does so for all.
        if (
            store.compare_set(self._name + "/all", "", "yes" if store.add(self._name, 0) >= size else "no")
            != b"yes"
        ):
            _alone.add(self._place)
        return self._place not in _alone

    def any(self, wish: bool) -> bool:
        if self._is_shared is None:
            self._is_shared = self._others_join()
        if not self._is_shared:
            return wish
        self._round += 1
        store = distributed.default_store()
        keys = [f"{self._name}/{self._round}/{rank}" for rank in range(torch.distributed.get_world_size())]
        store.set(keys[torch.distributed.get_rank()], str(int(wish)))
        store.wait(keys, FOR_EVER)
        return any(store.get(key) == b"1" for key in keys)
