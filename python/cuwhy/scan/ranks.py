"""Keeps the ranks of a job in step. Each has other new batches, and all must take as many steps."""

from __future__ import annotations

import collections
import contextlib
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
        # The store goes with rank 0, which may have finished.
        with contextlib.suppress(RuntimeError):
            if self._all_arrive():
                return True
        _alone.add(self._place)
        return False

    def _all_arrive(self) -> bool:
        store, size = distributed.default_store(), torch.distributed.get_world_size()
        deadline = time.monotonic() + PATIENCE
        arrived = store.add(self._name, 1)
        while arrived < size and time.monotonic() < deadline:
            time.sleep(0.01)
            arrived = store.add(self._name, 0)
        # The first to decide does so for all.
        return store.compare_set(self._name + "/all", "", "yes" if arrived >= size else "no") == b"yes"

    def any(self, wish: bool) -> bool:
        if self._is_shared is None:
            self._is_shared = self._others_join()
        if not self._is_shared:
            return wish
        self._round += 1
        store, own = distributed.default_store(), torch.distributed.get_rank()
        keys = [f"{self._name}/{self._round}/{rank}" for rank in range(torch.distributed.get_world_size())]
        store.set(keys[own], str(int(wish)))
        store.wait(keys, FOR_EVER)
        is_wished = any(store.get(key) == b"1" for key in keys)
        # After the last round rank 0 may exit with the store, so it goes on when all have read.
        store.set(keys[own] + "/read", "")
        if own == 0:
            store.wait([key + "/read" for key in keys], FOR_EVER)
        return is_wished
