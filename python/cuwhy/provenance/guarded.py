"""Tells `record --guard` what the program calls a kernel's tensors. The launching thread waits meanwhile."""

from __future__ import annotations

import contextlib
import ctypes
import sys
import threading

from cuwhy.compat.dynamo import untraced
from cuwhy.compat.tensors import without_torch_function
from cuwhy.native import recorder
from cuwhy.ops import memory
from cuwhy.provenance import names
from cuwhy.provenance.sources.holding import storage_bytes

# The recorder reads an answer after we have returned, when this thread may be unknown to Python again.
_answers: dict[int, ctypes.Array[ctypes.c_char]] = {}


@recorder.TensorNamer
@untraced
def name_tensor(address: int, thread: int) -> int | None:
    with contextlib.suppress(Exception), without_torch_function():
        for name, tensor in names.variables(names.users_frame(sys._current_frames().get(thread))):
            if tensor.is_cuda and names.storage_address(tensor) == address:
                lines = f"{name}\n{memory.describe(tensor)}\n{storage_bytes(tensor)}"
                answer = _answers[threading.get_ident()] = ctypes.create_string_buffer(lines.encode())
                return ctypes.addressof(answer)
    return None


def install() -> None:
    recorder.set_tensor_namer(name_tensor)
