"""Makes Numba's linker hand the driver PTX in place of machine code."""

from __future__ import annotations

import ctypes
import sys
from pathlib import Path
from typing import Any

from cuwhy.compat import compilers

PTX_INPUT = 1
MOST_REGISTERS = 0  # CU_JIT_MAX_REGISTERS


def linked(modules: list[bytes], most_registers: int) -> bytes:
    """The virtual device's own linker joins PTX, and reports any other input."""
    driver = ctypes.CDLL("libcuda.so.1")
    state, image = ctypes.c_void_p(), ctypes.c_char_p()
    option, value = ctypes.c_int(MOST_REGISTERS), ctypes.c_uint64(most_registers)
    driver.cuLinkCreate_v2(1, ctypes.byref(option), ctypes.byref(value), ctypes.byref(state))
    for module in modules:
        driver.cuLinkAddData_v2(state, PTX_INPUT, module, ctypes.c_size_t(len(module)), None, 0, None, None)
    driver.cuLinkComplete(state, ctypes.byref(image), None)
    text = image.value or b""
    driver.cuLinkDestroy(state)
    return text


def complete(linker: Any) -> Any:
    inputs = compilers.inputs_of(linker)
    # The only library is NVIDIA's device runtime, which `grid.sync()` asks for.
    inputs[:] = [each for each in inputs if each.code_type != "library"]
    if compilers.links_lto_ir(linker):
        modules = [linker.get_linked_ptx()]
    else:
        modules = [each.code for each in inputs]
        compilers.mark_complete(linker)
    if any(b"cudaCGSynchronize" in module for module in modules):
        modules.append(Path(__file__).with_name("grid_sync.ptx").read_bytes())
    text = linked(modules, linker.max_registers or 0)
    return sys.modules["numba.cuda.cudadrv.driver"].ObjectCode.from_cubin(text + b"\0")


def install() -> None:
    linker = compilers.numba_linker(sys.modules["numba.cuda.cudadrv.driver"])
    if linker is not None:
        linker.complete = complete
