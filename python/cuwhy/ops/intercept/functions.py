"""Puts pipelines around Python functions: where the dispatcher is closed to us, or is to stay as it is."""

from __future__ import annotations

import contextlib
import functools
import inspect
from types import BuiltinFunctionType
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from cuwhy.compat import dynamo, functions
from cuwhy.ops.call import Arguments, Observer, OpCall, Pipeline, Signature, base_name, tensors_in
from cuwhy.ops.rules.table import rules_for
from cuwhy.provenance.containers import without_subclass


class OperatorFunction(Signature):
    """An operator's Python function, whose parameters are nearly those of its schemas."""

    def __init__(self, name: str) -> None:
        overloads = [[each.name for each in schema.arguments] for schema in functions.schemas_of(name)]
        # The others begin as the overload with the most rules does.
        parameters = max(
            overloads, key=lambda names: (len(rules_for(base_name(name), names)), len(names)), default=[]
        )
        # In place and with no `p`, bernoulli_ does not read `self`.
        super().__init__(name, parameters, {"p": 0.5} if name == "aten::bernoulli_" else {})

    def bind(self, args: Sequence[Any], kwargs: Arguments) -> Arguments:
        arguments = super().bind(args, kwargs)
        if self.name == "aten::repeat_interleave" and "repeats" not in arguments:
            arguments["repeats"] = arguments.pop("self", None)
        if "input" in kwargs:
            arguments["self"] = kwargs["input"]
        return arguments


class Subscript(Signature):
    def __init__(self) -> None:
        super().__init__("aten::index", ["self", "indices"], {})

    def bind(self, args: Sequence[Any], kwargs: Arguments) -> Arguments:
        return {"self": args[0], "indices": index_tensors(*args[:2])}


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


def is_on_device(value: Any) -> bool:
    return type(value) in (Tensor, torch.nn.Parameter) and value.is_cuda


def has_values_on_device(given: Sequence[Any]) -> bool:
    """Not while a function is traced, nor inside `vmap` and `torch.func.grad`."""
    if not any(map(is_on_device, given)) or torch.jit.is_tracing():
        return False
    return all(tensor.numel() == 0 or without_subclass(tensor) is not None for tensor in tensors_in(given))


def lenient(observe: Observer) -> Observer:
    def observe_unchecked_types(call: OpCall) -> None:
        # If an argument has the wrong type, the function itself says so.
        with contextlib.suppress(AttributeError, TypeError):
            observe(call)

    return observe_unchecked_types


def intercepted(function: Callable[..., Any], signature: Signature, pipeline: Pipeline) -> Callable[..., Any]:
    pipeline = Pipeline([lenient(observe) for observe in pipeline.observers], pipeline.executor)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if dynamo.is_compiling() or not has_values_on_device([*args, *kwargs.values()]):
            return function(*args, **kwargs)
        return pipeline.run(
            OpCall(signature, signature.bind(args, kwargs), lambda _: function(*args, **kwargs))
        )

    return functools.wraps(function)(dynamo.untraced(wrapper))


def wrap(owner: Any, attribute: str, signature: Signature, pipeline: Pipeline) -> None:
    wrapper = intercepted(getattr(owner, attribute), signature, pipeline)
    functions.tell_torchscript(wrapper, signature.name)
    setattr(owner, attribute, wrapper)


def wrap_functions(name: str, pipeline: Pipeline) -> None:
    """Those of one of PyTorch's operators."""
    for module in functions.OPERATOR_MODULES:
        if isinstance(inspect.unwrap(getattr(module, name, wrap)), BuiltinFunctionType):
            wrap(module, name, OperatorFunction("aten::" + name), pipeline)


def wrap_operator(name: str, pipeline: Pipeline) -> None:
    """All that leads to it from Python. `name` is a base name."""
    namespace, _, short_name = name.rpartition("::")
    if namespace:
        if functions.schemas_of(name):
            wrap(getattr(torch.ops, namespace), short_name, OperatorFunction(name), pipeline)
        return
    for each in (name, name + "_"):
        wrap_functions(each, pipeline)
        if hasattr(Tensor, each) and each not in vars(Tensor):
            wrap(Tensor, each, OperatorFunction("aten::" + each), pipeline)
    if name == "index":
        functions.wrap_subscripts(lambda method: intercepted(method, Subscript(), pipeline))
