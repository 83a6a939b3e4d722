"""What wrapping PyTorch's Python functions needs."""

from __future__ import annotations

import ctypes
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.compat.names import private

# Where a type points to its sequence methods, and which of those take an index.
SEQUENCE_TABLE = object.__basicsize__ + 11 * ctypes.sizeof(ctypes.c_void_p)
ITEM_SLOTS = {"__getitem__": 3, "__setitem__": 5}

# The modules whose functions are operators. torch.nn.functional calls those of the second.
OPERATOR_MODULES = (torch, private("torch._C:_nn"), torch.nn.functional)
schemas_of = private("torch._C:_jit_get_schemas_for_operator")
# TorchScript knows an operator by the identity of its function.
tell_torchscript = private("torch.jit._builtins:_register_builtin")


def sequence_slots(kind: type) -> Any:
    """CPython's PySequenceMethods of a class."""
    table = ctypes.c_void_p.from_address(id(kind) + SEQUENCE_TABLE).value
    return (ctypes.c_void_p * 6).from_address(table or 0)


def wrap_subscripts(wrap: Callable[[Any], Any]) -> None:
    """A `__getitem__` written in Python makes its class a sequence, and PyTorch would then take a small
    tensor in a subscript for a tuple of its rows. So tensors get back the sequence slots that they had.
    """
    original = list(sequence_slots(Tensor))
    for name in ITEM_SLOTS:
        setattr(Tensor, name, wrap(getattr(Tensor, name)))

    def restore(kind: Any) -> None:
        for name, slot in ITEM_SLOTS.items():
            if getattr(kind, name) is getattr(Tensor, name):
                sequence_slots(kind)[slot] = original[slot]
        for subclass in type.__subclasses__(kind):
            restore(subclass)

    def init_subclass(kind: Any, **options: Any) -> None:
        super(Tensor, kind).__init_subclass__(**options)
        restore(kind)

    restore(Tensor)
    Tensor.__init_subclass__ = classmethod(init_subclass)
