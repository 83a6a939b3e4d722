"""The line of the program that each of `torch.compile`'s kernels was made from."""

from __future__ import annotations

import re
from typing import Any

from cuwhy.compat import libraries

FRAME = re.compile(r'File "(.*)", line (\d+), in (\S+)')
# A kernel is fused from many operators, and only these take an index that can be bad.
INDEXING = re.compile(r"embedding|index|gather|scatter|take|nll_loss")

# By the kernel's name, the innermost frame first. Empty if there are several such lines.
sources: dict[str, list[dict[str, Any]]] = {}


def note_kernel(name: str, operators: list[tuple[str, str]]) -> None:
    tracebacks = {traceback for operator, traceback in operators if INDEXING.search(operator)}
    frames = FRAME.findall(tracebacks.pop()) if len(tracebacks) == 1 else []
    stack = [{"file": file, "line": int(line), "function": function} for file, line, function in frames[::-1]]
    # Each graph numbers its kernels from 0.
    sources[name] = stack if sources.get(name, stack) == stack else []


def install() -> None:
    libraries.after_inductor_kernel(note_kernel)
