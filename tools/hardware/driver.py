"""Asks whichever CUDA driver this process finds, and prints a line of JSON for each answer.

driver.py describes the device. driver.py FILE launches each of the file's questions, until one fails.
"""

from __future__ import annotations

import base64
import ctypes
import functools
import json
import signal
import sys
import zlib
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Dict

# A kernel's `ptx`, `blocks` and `threads`. Each argument is one of `numbers`, added to the address of one
# of `buffers` unless that is empty. If there is `code`, it makes the first buffer from the second.
Question = Dict[str, Any]

SECONDS_FOR_A_KERNEL = 10
CU_LIMIT_STACK_SIZE = 0
STACK_FOR_RECURSION = 8192
MULTIPROCESSORS, MAJOR, MINOR = 16, 75, 76


def encode(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 9)).decode() if data else ""


def decode(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text)) if text else b""


@functools.lru_cache(maxsize=None)
def library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: object) -> None:
    status = getattr(library(), function)(*arguments)
    if status != 0:
        sys.exit(f"{function} returned {status}")


def describe() -> dict[str, Any]:
    def number(function: str, *arguments: int) -> int:
        value = c_int()
        call(function, byref(value), *arguments)
        return value.value

    name, memory = ctypes.create_string_buffer(256), c_size_t()
    call("cuDeviceGetName", name, len(name), 0)
    call("cuDeviceTotalMem_v2", byref(memory), 0)
    return {
        "gpu": name.value.decode(),
        "arch": ".".join(str(number("cuDeviceGetAttribute", part, 0)) for part in (MAJOR, MINOR)),
        "memory": memory.value,
        "multiprocessors": number("cuDeviceGetAttribute", MULTIPROCESSORS, 0),
        "driver_api": number("cuDriverGetVersion"),
    }


def launch(question: Question) -> list[str]:
    """Each buffer afterwards, or nothing for one that is unchanged."""
    module, kernel = c_void_p(), c_void_p()
    call("cuModuleLoadData", byref(module), question["ptx"].encode())
    call("cuModuleGetFunction", byref(kernel), module, b"test")
    buffers = [(c_uint64(), decode(text)) for text in question["buffers"]]
    for address, data in buffers:
        if data:
            call("cuMemAlloc_v2", byref(address), c_size_t(len(data)))
            call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
    values = [c_uint64(address.value + number) for (address, _), number in zip(buffers, question["numbers"])]
    arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
    geometry = (question["blocks"], 1, 1, question["threads"], 1, 1)
    call("cuLaunchKernel", kernel, *geometry, 0, None, arguments, None)
    call("cuCtxSynchronize")
    results = []
    for address, data in buffers:
        after = ctypes.create_string_buffer(len(data))
        if data:
            call("cuMemcpyDtoH_v2", after, address, c_size_t(len(data)))
            call("cuMemFree_v2", address)
        results.append("" if after.raw == data else encode(after.raw))
    call("cuModuleUnload", module)
    return results


def launch_all(questions: list[Question]) -> None:
    context = c_void_p()
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuCtxSetLimit", CU_LIMIT_STACK_SIZE, c_size_t(STACK_FOR_RECURSION))
    for question in questions:
        # Only the end of its process stops a kernel that hangs.
        signal.alarm(SECONDS_FOR_A_KERNEL)
        print(json.dumps(launch(question)), flush=True)


if __name__ == "__main__":
    call("cuInit", 0)
    if sys.argv[1:]:
        launch_all(json.loads(Path(sys.argv[1]).read_text()))
    else:
        print(json.dumps(describe()))
