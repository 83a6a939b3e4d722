"""Looks up private names. A path is a module and its attributes: "torch._C:_cuda_init"."""

from __future__ import annotations

import functools
import operator
from importlib import import_module
from typing import Any, Callable


class MissingNameError(Exception):
    """Its text is the name."""


def look_up(path: str) -> Any:
    module, _, attributes = path.partition(":")
    return functools.reduce(getattr, filter(None, attributes.split(".")), import_module(module))


def private(path: str) -> Any:
    try:
        return look_up(path)
    except (AttributeError, ImportError):
        raise MissingNameError(path.replace(":", ".")) from None


def optional(path: str, default: Any = None) -> Any:
    """For a name whose absence changes no result."""
    try:
        return private(path)
    except MissingNameError:
        return default


def getter(path: str) -> Callable[[Any], Any]:
    """Reads the path's last attribute from objects like the one before it."""
    private(path)
    return operator.attrgetter(path.rpartition(".")[2])


def replace(path: str, make: Callable[[Any], Any]) -> None:
    """Puts `make(original)` in the original's place."""
    module, _, attributes = path.partition(":")
    owner, _, name = attributes.rpartition(".")
    setattr(private(f"{module}:{owner}"), name, make(private(path)))
