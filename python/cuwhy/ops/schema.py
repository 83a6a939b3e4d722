"""What an operator's schema says of its arguments."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.compat import dispatcher
from cuwhy.ops.call import Arguments, Signature

# Batch normalisation updates these without its schema saying so.
RUNNING_STATISTICS = ("running_mean", "running_var")
SAME_AS_THEIR_FUNCTIONS = ("aten::mm", "aten::bmm", "aten::addmm")
NUMBERS = {bool, int, float, complex}
EXACT_TYPES = {float: torch.float64, complex: torch.complex128}


class Schema(Signature):
    def __init__(self, name: str) -> None:
        operator = dispatcher.overload_named(name)
        arguments = dispatcher.schema_of(operator).arguments
        defaults = {each.name: each.default_value for each in arguments if each.has_default_value()}
        super().__init__(name, [each.name for each in arguments], defaults)
        self.positional = sum(not each.kwarg_only for each in arguments)
        self.tensors = [each.name for each in arguments if "Tensor" in str(each.type)]
        self.takes_lists = any("List[" in str(each.type) for each in arguments if each.name in self.tensors)
        self.declared_written = [
            each.name for each in arguments if each.alias_info is not None and each.alias_info.is_write
        ]
        self.written = frozenset([*self.declared_written, *RUNNING_STATISTICS])
        self.outputs = [name for name in self.parameters[self.positional :] if name in self.declared_written]
        self.is_in_place = self.short_name.endswith("_") and not self.short_name.endswith("__")
        self.tags = {tag.name for tag in getattr(operator, "tags", ())}
        self.keeps_shape = "pointwise" in self.tags or self.short_name in ("copy_", "fill_", "zero_")
        self.takes_numbers = dispatcher.takes_numbers(self.short_name)
        self.call_at_key = dispatcher.keyed_function_of(operator)
        self._operator = dispatcher.function_of(operator)
        self._required = [name for name in self.parameters if name not in self.defaults]
        self._positional_names = self.parameters[: self.positional]
        self._function = self._python_function()

    def _python_function(self) -> Any:
        """It converts arguments in a third of the time, but may choose another overload."""
        is_same = "pointwise" in self.tags or self.full_name in SAME_AS_THEIR_FUNCTIONS
        if not is_same or self._required != self.parameters[: self.positional]:
            return None
        functions = Tensor.__base__ if self.is_in_place else dispatcher.torch_functions
        return getattr(functions, self.short_name, None) if self.name.startswith("aten::") else None

    def call(self, arguments: Arguments) -> Any:
        if self._function is not None and len(arguments) == self.positional:
            return self._function(*map(arguments.get, self._required))
        if list(arguments) == self._positional_names[: len(arguments)]:
            return self._operator(*arguments.values())
        return self._operator(**arguments)

    def tensors_in(self, arguments: Arguments) -> list[tuple[str, Tensor]]:
        found = []
        for name in self.tensors:
            value = arguments.get(name)
            if isinstance(value, Tensor):
                found.append((name, value))
            elif isinstance(value, (list, tuple)):
                found += [(name, item) for item in value if isinstance(item, Tensor)]
        return found

    def wrap_numbers(self, arguments: Arguments) -> Arguments:
        """The dispatcher turns a wrapped number back into a Python one, which few calls take for a tensor."""
        for name in self.tensors:
            number = arguments.get(name)
            if type(number) in NUMBERS:
                others = [tensor for other, tensor in self.tensors_in(arguments) if other not in self.outputs]
                dtype = torch.result_type(others[-1], number) if others else None
                exact = torch.as_tensor(number, device="cpu", dtype=EXACT_TYPES.get(type(number)))
                arguments = {**arguments, name: exact.to(dtype)}
        return arguments
