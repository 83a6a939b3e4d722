"""Preconditions around PyTorch's Python functions, for versions that cannot wrap an operator's kernel."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from types import BuiltinFunctionType
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.native import core
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules.table import RULES, Rule, rules_for
from cuwhy.ops.schema import base_name
from cuwhy.provenance.containers import without_subclass

# Where a type points to its sequence methods, and which of those take an index.
SEQUENCE_TABLE = object.__basicsize__ + 11 * ctypes.sizeof(ctypes.c_void_p)
ITEM_SLOTS = {"__getitem__": 3, "__setitem__": 5}


def is_on_device(value: Any) -> bool:
    return type(value) in (Tensor, torch.nn.Parameter) and value.is_cuda


def hides_values(value: Any) -> bool:
    """As the tensors inside `vmap` and `torch.func.grad` do."""
    if isinstance(value, (list, tuple)):
        return any(map(hides_values, value))
    return isinstance(value, Tensor) and value.numel() > 0 and without_subclass(value) is None


def enforce(operator: str, rules: list[Rule], arguments: dict[str, Any]) -> None:
    if torch._C._get_tracing_state() or core.is_capturing() or hides_values(list(arguments.values())):
        return
    # Python has not checked the arguments' types yet. If they are wrong, the function itself says so.
    with contextlib.suppress(AttributeError, TypeError):
        preconditions.enforce(
            operator, [rule for rule in rules if rule.required.issubset(arguments)], arguments
        )


def parameters_of(operator: str) -> list[str]:
    """Of the overload with the most rules; the others begin the same."""
    overloads = [
        [a.name for a in schema.arguments] for schema in torch._C._jit_get_schemas_for_operator(operator)
    ]
    return max(
        overloads, key=lambda names: (len(rules_for(base_name(operator), names)), len(names)), default=[]
    )


def checked(operator: str, function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = parameters_of(operator)
    rules = rules_for(base_name(operator), parameters)
    # In place and with no `p`, bernoulli_ does not read `self`.
    defaults = {"p": 0.5} if operator == "aten::bernoulli_" else {}

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if any(map(is_on_device, (*args, *kwargs.values()))):
            arguments = {**defaults, **dict(zip(parameters, args)), **kwargs}
            if operator == "aten::repeat_interleave" and "repeats" not in arguments:
                arguments["repeats"] = arguments.pop("self", None)
            if "input" in kwargs:
                arguments["self"] = kwargs["input"]
            enforce(operator, rules, arguments)
        return function(*args, **kwargs)

    # TorchScript knows an operator by the identity of its function.
    torch.jit._builtins._register_builtin(wrapper, operator)
    return wrapper


def index_tensors(tensor: Tensor, subscript: Any) -> list[Tensor | None]:
    """A subscript in the form that aten::index takes, with None for each dimension that no tensor indexes."""
    items = [
        item for item in (subscript if isinstance(subscript, tuple) else (subscript,)) if item is not None
    ]
    indices: list[Any] = []
    for item in items:
        if isinstance(item, list) and item and all(type(number) is int for number in item):
            indices.append(torch.tensor(item, device="cpu"))
        elif (isinstance(item, Tensor) and item.dim() > 0) or item is Ellipsis:
            indices.append(item)
        elif isinstance(item, slice) or type(item) is int:
            indices.append(None)
        else:
            return []
    masks = [
        index for index in indices if isinstance(index, Tensor) and index.dtype in (torch.bool, torch.uint8)
    ]
    skipped = tensor.dim() - (len(indices) - 1) - sum(mask.dim() - 1 for mask in masks)
    return [entry for index in indices for entry in ([None] * skipped if index is Ellipsis else [index])]


def checked_subscript(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: Tensor, subscript: Any, *value: Any) -> Any:
        if is_on_device(self) and not isinstance(subscript, (int, slice)):
            indices = index_tensors(self, subscript)
            if any(index is not None for index in indices):
                enforce("aten::index", RULES["index"], {"self": self, "indices": indices})
        return method(self, subscript, *value)

    return wrapper


def sequence_slots(kind: type) -> Any:
    """CPython's PySequenceMethods of a class."""
    table = ctypes.c_void_p.from_address(id(kind) + SEQUENCE_TABLE).value
    return (ctypes.c_void_p * 6).from_address(table or 0)


def wrap_subscripts() -> None:
    """A `__getitem__` written in Python makes its class a sequence, and PyTorch would then take a small
    tensor in a subscript for a tuple of its rows. So tensors get back the sequence slots that they had.
    """
    original = list(sequence_slots(Tensor))
    for name in ("__getitem__", "__setitem__"):
        setattr(Tensor, name, checked_subscript(getattr(Tensor, name)))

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


def wrap_pytorch() -> None:
    names = [name for base in RULES if "::" not in base for name in (base, base + "_")]
    for name in names:
        for module in (torch, torch._C._nn, torch.nn.functional):
            function = getattr(module, name, None)
            if isinstance(function, BuiltinFunctionType):
                setattr(module, name, checked("aten::" + name, function))
        if hasattr(Tensor, name) and name not in vars(Tensor):
            setattr(Tensor, name, checked("aten::" + name, getattr(Tensor, name)))
    wrap_subscripts()


def wrap_torchvision() -> None:
    for operator in RULES:
        namespace, _, name = operator.partition("::")
        if namespace == "torchvision" and parameters_of(operator):
            setattr(torch.ops.torchvision, name, checked(operator, getattr(torch.ops.torchvision, name)))
