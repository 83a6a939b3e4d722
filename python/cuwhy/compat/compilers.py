"""Triton's autotuner and Numba's linker."""

from __future__ import annotations

from typing import Any, Callable


def wrap_benchmark(autotuner: Any, wrap: Callable[[Any], Any]) -> None:
    """Replaces the method that times one configuration."""
    autotuner._bench = wrap(autotuner._bench)


def numba_linker(driver: Any) -> Any:
    """None in Numba's built-in CUDA target, which links through the driver."""
    return driver._Linker if hasattr(driver, "ObjectCode") else None


def links_lto_ir(linker: Any) -> bool:
    return linker._has_ltoir


def inputs_of(linker: Any) -> list[Any]:
    return linker._object_codes


def mark_complete(linker: Any) -> None:
    linker.linker, linker._complete, linker._info_log, linker._error_log = True, True, "", ""
