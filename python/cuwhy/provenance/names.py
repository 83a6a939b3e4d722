"""What the program calls a tensor, and which of its modules is running. Both come from Python's frames."""

from __future__ import annotations

import linecache
import os
import re
import sys
from types import FrameType
from typing import Iterator

import torch
from torch import Tensor

from cuwhy.boot.hooks import PACKAGE
from cuwhy.compat.tensors import MODULE_CALL
from cuwhy.native.facts import Fact, fact
from cuwhy.provenance.containers import is_special, tensors_under

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
DEEPEST_NAME = 2  # As in `self.batch["mask"]`.


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        if not frame.f_code.co_filename.startswith(PACKAGE + os.sep):
            yield frame
        frame = frame.f_back


def is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not (file.startswith((STANDARD_LIBRARY, "<")) or re.search("/(site|dist)-packages/", file))


def storage_address(tensor: Tensor) -> int:
    return tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()


def address_of(tensor: Tensor, position: tuple[int, ...]) -> int:
    return (
        tensor.data_ptr()
        + sum(i * stride for i, stride in zip(position, tensor.stride())) * tensor.element_size()
    )


def position_in(tensor: Tensor, address: int) -> tuple[int, ...] | None:
    rest, position = (address - tensor.data_ptr()) // tensor.element_size(), [0] * tensor.dim()
    if rest < 0 or tensor.numel() == 0:
        return None
    for axis in sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis)):
        if tensor.stride(axis):
            position[axis] = min(rest // tensor.stride(axis), tensor.shape[axis] - 1)
            rest -= position[axis] * tensor.stride(axis)
    return tuple(position) if rest == 0 else None


def variables(innermost: FrameType | None) -> Iterator[tuple[str, Tensor]]:
    """The tensors in the user's innermost frame: first those that its line mentions, and a variable that is
    a tensor before one that holds it.
    """
    frame = next(filter(is_users, frames(innermost)), None)
    if frame is None:
        return
    values = {**frame.f_globals, **frame.f_locals}
    mentioned = re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, frame.f_lineno))
    others = [name for name in frame.f_locals if name not in mentioned and not is_special(name)]
    for group in (dict.fromkeys(mentioned), others):
        for name in sorted(group, key=lambda name: not issubclass(type(values.get(name)), Tensor)):
            yield from tensors_under(name, values.get(name), DEEPEST_NAME)


def variable_for(tensor: Tensor, position: tuple[int, ...]) -> tuple[str, Tensor, tuple[int, ...]] | None:
    """A variable that holds this very element: its name, its tensor and the position there."""
    address = address_of(tensor, position)
    for name, other in variables(sys._getframe()):
        found = position_in(other, address) if other.dtype is tensor.dtype else None
        if found is not None:
            return name, other, found
    return None


def module_path(innermost: FrameType | None) -> Fact | None:
    """Of the innermost module that is running, within the outermost that holds it: `backbone.layer2.0`."""
    running = [
        frame.f_locals.get("self") for frame in frames(innermost) if frame.f_code.co_name == MODULE_CALL
    ]
    running = [module for module in running if isinstance(module, torch.nn.Module)]
    for outer in reversed(running[1:]):
        for path, module in outer.named_modules():
            if path and module is running[0]:
                return fact("module", path=path, kind=type(module).__name__, model=type(outer).__name__)
    return None
