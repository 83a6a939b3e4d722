"""What the program calls a tensor, and which of its modules is running. Both come from Python's frames."""

from __future__ import annotations

import itertools
import linecache
import os
import re
from types import FrameType
from typing import Any, Iterator, Sequence

import torch
from torch import Tensor

from cuwhy.boot.hooks import PACKAGE
from cuwhy.compat.tensors import MODULE_CALL
from cuwhy.native.facts import Fact, fact
from cuwhy.provenance.containers import is_special, tensors_under

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# Installed or generated, as in src/report/user_line.cpp.
NOT_THE_USERS = re.compile(
    r"/(site|dist)-packages/|/(transformers_modules|unsloth_compiled_cache|torch/hub)/|/cuwhy-session-"
    r"|/torchinductor_[^/]*/|_propagate_.{8}\.py$|/torch_geometric\.[^/]*\.py$"
)
DEEPEST_NAME = 2  # As in `self.batch["mask"]`.


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        if not frame.f_code.co_filename.startswith(PACKAGE + os.sep):
            yield frame
        frame = frame.f_back


def is_users_file(file: str) -> bool:
    return not (file.startswith((STANDARD_LIBRARY, "<")) or NOT_THE_USERS.search(file))


def is_users(frame: FrameType) -> bool:
    return is_users_file(frame.f_code.co_filename)


def users_frame(innermost: FrameType | None) -> FrameType | None:
    return next(filter(is_users, frames(innermost)), None)


def value_text(value: Any) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(int(value))


def position_of(flat: int, shape: Sequence[int]) -> tuple[int, ...]:
    position = []
    for size in reversed(shape):
        flat, coordinate = divmod(flat, size)
        position.append(coordinate)
    return tuple(reversed(position))


def storage_address(tensor: Tensor) -> int:
    return tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()


def address_of(tensor: Any, position: tuple[int, ...]) -> int:
    return (
        tensor.data_ptr()
        + sum(i * stride for i, stride in zip(position, tensor.stride())) * tensor.element_size()
    )


def position_in(tensor: Any, address: int) -> tuple[int, ...] | None:
    strides = tensor.stride()
    rest, position = (address - tensor.data_ptr()) // tensor.element_size(), [0] * len(strides)
    if rest < 0 or tensor.numel() == 0:
        return None
    for axis in sorted(range(len(strides)), key=lambda axis: -strides[axis]):
        if strides[axis]:
            position[axis] = min(rest // strides[axis], tensor.shape[axis] - 1)
            rest -= position[axis] * strides[axis]
    return tuple(position) if rest == 0 else None


def words_on_line(frame: FrameType) -> list[str]:
    return re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, frame.f_lineno))


def variables(frame: FrameType | None) -> Iterator[tuple[str, Tensor]]:
    """First those that its line mentions, and a variable that is a tensor before one that holds it."""
    if frame is None:
        return
    values = {**frame.f_globals, **frame.f_locals}
    mentioned = words_on_line(frame)
    others = [name for name in frame.f_locals if name not in mentioned and not is_special(name)]
    for group in (dict.fromkeys(mentioned), others):
        for name in sorted(group, key=lambda name: not issubclass(type(values.get(name)), Tensor)):
            yield from tensors_under(name, values.get(name), DEEPEST_NAME)


def library_frames(innermost: FrameType | None) -> list[FrameType]:
    """Those that the user's line has called, outside PyTorch and generated code."""
    called = itertools.takewhile(lambda frame: not is_users(frame), frames(innermost))
    return [each for each in called if re.search("-packages/(?!torch/)", each.f_code.co_filename)]


def variable_for(
    tensor: Tensor, position: tuple[int, ...], among: Sequence[FrameType | None]
) -> tuple[str, tuple[int, ...]] | None:
    """A variable in one of these frames that holds this very element, and the position there."""
    address = address_of(tensor, position)
    for frame in among:
        for name, other in variables(frame):
            found = position_in(other, address) if other.dtype is tensor.dtype else None
            if found is not None:
                return name, found
    return None


def running_modules(innermost: FrameType | None) -> list[torch.nn.Module]:
    running = [
        frame.f_locals.get("self") for frame in frames(innermost) if frame.f_code.co_name == MODULE_CALL
    ]
    return [module for module in running if isinstance(module, torch.nn.Module)]


def module_path(innermost: FrameType | None) -> Fact | None:
    """Of the innermost module that is running, within the outermost that holds it: `backbone.layer2.0`."""
    running = running_modules(innermost)
    # What torch.compile wraps around a model is no part of it.
    for outer in (each for each in reversed(running[1:]) if type(each).__name__ != "OptimizedModule"):
        for path, module in outer.named_modules():
            if path and module is running[0]:
                return fact("module", path=path, kind=type(module).__name__, model=type(outer).__name__)
    return None
