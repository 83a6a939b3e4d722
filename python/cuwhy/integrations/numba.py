"""Makes Numba's linker hand the driver PTX in place of machine code."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

PTX_INPUT = 1


def linked(modules: list[bytes]) -> bytes:
    """The virtual device's own linker joins PTX, and reports any other input."""
    driver = ctypes.CDLL("libcuda.so.1")
    state, image = ctypes.c_void_p(), ctypes.c_char_p()
    driver.cuLinkCreate_v2(0, None, None, ctypes.byref(state))
    for module in modules:
        driver.cuLinkAddData_v2(state, PTX_INPUT, module, ctypes.c_size_t(len(module)), None, 0, None, None)
    driver.cuLinkComplete(state, ctypes.byref(image), None)
    text = image.value or b""
    driver.cuLinkDestroy(state)
    return text


def complete(linker: Any) -> Any:
    if linker._has_ltoir:
        text = linker.get_linked_ptx()
    else:
        # The only library is NVIDIA's device runtime, which `grid.sync()` asks for.
        text = linked([each.code for each in linker._object_codes if each.code_type != "library"])
        linker.linker, linker._complete, linker._info_log, linker._error_log = True, True, "", ""
    return sys.modules["numba.cuda.cudadrv.driver"].ObjectCode.from_cubin(text + b"\0")


def install() -> None:
    driver: Any = sys.modules["numba.cuda.cudadrv.driver"]
    if not hasattr(driver, "ObjectCode"):
        # Numba's built-in CUDA target links through the driver.
        return
    driver._Linker.complete = functools.wraps(driver._Linker.complete)(complete)
