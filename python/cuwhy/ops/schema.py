"""What an operator's schema says of its arguments."""

from __future__ import annotations

from typing import Any, Sequence

import torch

# Batch normalisation updates these without its schema saying so.
RUNNING_STATISTICS = ("running_mean", "running_var")


def base_name(name: str) -> str:
    """Of "aten::scatter_.src" it is "scatter". Other namespaces stay: "torchvision::nms"."""
    base = name.partition(".")[0].replace("aten::", "", 1)
    return base if base.endswith("__") else base.rstrip("_")


class Schema:
    def __init__(self, name: str) -> None:
        """`name` is the dispatcher's: "aten::add.Tensor"."""
        self.full_name = name
        self.name, _, overload = name.partition(".")
        namespace, _, self.short_name = self.name.partition("::")
        self.base_name = base_name(name)
        self.operator = getattr(
            getattr(getattr(torch.ops, namespace), self.short_name), overload or "default"
        )
        schema = self.operator._schema
        arguments = schema.arguments
        self.parameters = [argument.name for argument in arguments]
        self.positional = sum(not argument.kwarg_only for argument in arguments)
        self.defaults = {
            argument.name: argument.default_value for argument in arguments if argument.has_default_value()
        }
        self.tensors = [argument.name for argument in arguments if "Tensor" in str(argument.type)]
        self.declared_written = [
            a.name for a in arguments if a.alias_info is not None and a.alias_info.is_write
        ]
        self.written = frozenset([*self.declared_written, *RUNNING_STATISTICS])
        self.outputs = [name for name in self.parameters[self.positional :] if name in self.declared_written]
        self.is_in_place = self.short_name.endswith("_") and not self.short_name.endswith("__")
        self.tags = {tag.name for tag in getattr(self.operator, "tags", ())}
        self.keeps_shape = "pointwise" in self.tags or self.short_name in ("copy_", "fill_", "zero_")
        self._required = [name for name in self.parameters if name not in self.defaults]
        self._function = self._python_function()

    def _python_function(self) -> Any:
        """It converts arguments in a third of the time. Only a pointwise one is sure to mean the same."""
        if "pointwise" not in self.tags or self._required != self.parameters[: self.positional]:
            return None
        functions = torch.Tensor.__base__ if self.is_in_place else torch._C._VariableFunctions
        return getattr(functions, self.short_name, None) if self.name.startswith("aten::") else None

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The dispatcher leaves out arguments that have their default value, and so does this."""
        arguments = dict(zip(self.parameters, args))
        arguments.update(kwargs)
        return arguments

    def call(self, arguments: dict[str, Any]) -> Any:
        if self._function is not None and len(arguments) == self.positional:
            return self._function(*map(arguments.get, self._required))
        return self.operator._op(**arguments)
