"""One call of an operator, and the way that it takes. `run` and `record` differ only in that way."""

from __future__ import annotations

from typing import Any, Callable, Dict, NamedTuple, Sequence

from torch import Tensor

Arguments = Dict[str, Any]


def base_name(name: str) -> str:
    """Of "aten::scatter_.src" it is "scatter". Other namespaces stay: "torchvision::nms"."""
    base = name.partition(".")[0].replace("aten::", "", 1)
    return base if base.endswith("__") else base.rstrip("_")


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def map_tensors(change: Callable[[Any], Any], value: Any, kind: type = Tensor) -> Any:
    """Through an operator's arguments or results."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {name: map_tensors(change, item, kind) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map_tensors(change, item, kind) for item in value)
    return value


class Signature:
    def __init__(self, name: str, parameters: list[str], defaults: Arguments) -> None:
        """`name` is as the dispatcher spells it: "aten::add.Tensor"."""
        self.full_name = name
        self.name = name.partition(".")[0]
        self.short_name = self.name.partition("::")[2]
        self.base_name = base_name(name)
        self.parameters = parameters
        self.defaults = defaults

    def bind(self, args: Sequence[Any], kwargs: Arguments) -> Arguments:
        """Arguments that were left to their default stay out."""
        return dict(zip(self.parameters, args), **kwargs)


class OpCall:
    __slots__ = ("arguments", "original", "signature", "stack")

    def __init__(self, signature: Any, arguments: Arguments, original: Any, stack: Any = None) -> None:
        """`original(arguments)` runs what the call would have run without us, and is None if that is lost.

        `signature` is a Schema if the call comes from the dispatcher. `stack` is where the call was made,
        if that is not here.
        """
        self.signature = signature
        self.arguments = arguments
        self.original = original
        self.stack = stack

    def with_defaults(self) -> Arguments:
        return {**self.signature.defaults, **self.arguments}


Observer = Callable[[OpCall], None]
Executor = Callable[[OpCall], Any]


def proceed(call: OpCall) -> Any:
    """The executor that leaves a call to its own kernels."""
    return call.original(call.arguments)


class Pipeline(NamedTuple):
    observers: Sequence[Observer]
    executor: Executor

    def run(self, call: OpCall) -> Any:
        for observe in self.observers:
            observe(call)
        return self.executor(call)
