"""Makes Triton hand the driver its PTX, with the Python lines in it, in place of machine code.

Its autotuner would run every configuration many times, and times mean nothing here.
"""

from __future__ import annotations

import functools
import math
from importlib import import_module
from typing import Any, Callable

from cuwhy.boot.options import like_hardware, option
from cuwhy.compat import compilers
from cuwhy.native import core, frames
from cuwhy.native.facts import fact


def keep_ptx(ptx: str, *_: Any, **__: Any) -> bytes:
    return ptx.encode() + b"\0"


def run_once(launch: Callable[[], Any], *_: Any, **__: Any) -> list[float]:
    launch()
    return [1.0] * 3


def is_usable(times: Any) -> bool:
    """Triton gives an infinite time to a configuration that does not compile or fit."""
    return math.isfinite(times[0] if isinstance(times, list) else times)


def starting_afresh(prune: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(prune)
    def start_tuning(self: Any, *arguments: Any, **options: Any) -> Any:
        self.cuwhy_times = None
        self.do_bench = run_once
        return prune(self, *arguments, **options)

    return start_tuning


def until_one_fits(bench: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(bench)
    def try_configuration(self: Any, *arguments: Any, **options: Any) -> Any:
        found = getattr(self, "cuwhy_times", None)
        if found is None or option("autotunes"):
            times = bench(self, *arguments, **options)
            self.cuwhy_times = times if is_usable(times) else found
            return times
        name = fact("triton.other-configurations", kernel=self.base_fn.__name__)
        core.log_unchecked(name, fact("triton.ran-one"), fact("triton.autotune"), executed=True)
        return [math.inf] * 3 if isinstance(found, list) else math.inf

    return try_configuration


def install() -> None:
    frames.install()
    try:
        compiler = import_module("triton.backends").backends["nvidia"].compiler
    except (ImportError, AttributeError, KeyError):
        # Before Triton 3. The driver then reports each kernel as one without PTX.
        return
    compiler.make_cubin = staticmethod(keep_ptx)
    if not like_hardware():
        autotuner = import_module("triton.runtime.autotuner").Autotuner
        autotuner.prune_configs = starting_afresh(autotuner.prune_configs)
        compilers.wrap_benchmark(autotuner, until_one_fits)
