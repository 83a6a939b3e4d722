"""The table of rules.

A rule is a function whose parameters are named as in its operators' schemas. It reads values with `read`,
and returns a Violation or None. Where shapes or types are wrong it stays silent: PyTorch reports those.
"""

from __future__ import annotations

import dataclasses
import inspect
import sys
from typing import Any, Callable, Optional

import torch
from torch import Tensor

from cuwhy.native import core, frames
from cuwhy.ops import errors, memory
from cuwhy.provenance import names

LABEL = "label-out-of-range"
INDEX = "index-out-of-range"
DOMAIN = "value-out-of-domain"


@dataclasses.dataclass
class Violation:
    cause: str
    problem: str  # Follows the operator's name: "was given a label outside its 19 classes".
    argument: str
    tensor: Tensor
    position: tuple[int, ...] | None  # None if the tensor as a whole is at fault.
    value: str
    expected: str  # Follows "but": "the valid labels are 0 to 18".
    count: int = 1
    help: list[str] = dataclasses.field(default_factory=list)
    on_gpu: str = errors.DEVICE_ASSERT
    code: str = "bad-argument"


Check = Callable[..., Optional[Violation]]


class Rule:
    def __init__(self, check: Check) -> None:
        self._check = check
        parameters = inspect.signature(check).parameters
        self.parameters = list(parameters)
        self.required = {
            name for name, parameter in parameters.items() if parameter.default is parameter.empty
        }

    def __call__(self, arguments: dict[str, Any]) -> Violation | None:
        return self._check(**{name: arguments[name] for name in self.parameters if name in arguments})


# By the operator's base name. A rule serves those overloads that have all its required parameters.
RULES: dict[str, list[Rule]] = {}


def required_by(*operators: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        rule = Rule(check)
        for operator in operators:
            RULES.setdefault(operator, []).append(rule)
        return check

    return register


def rules_for(base_name: str, parameters: list[str]) -> list[Rule]:
    return [rule for rule in RULES.get(base_name, []) if rule.required.issubset(parameters)]


def read(tensor: Tensor) -> Tensor:
    """The tensor's values, on the CPU."""
    if not tensor.is_cuda:
        return tensor.detach()
    if hasattr(tensor, "untyped_storage"):
        return memory.Views("reading an argument").of(tensor)
    return tensor.detach().cpu()


def is_integer(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.dtype in (torch.int64, torch.int32)


def first(wrong: Tensor) -> tuple[int, ...] | None:
    if not wrong.any():
        return None
    flat, position = int(wrong.reshape(-1).to(torch.uint8).argmax()), []
    for size in reversed(wrong.shape):
        flat, coordinate = divmod(flat, size)
        position.append(coordinate)
    return tuple(reversed(position))


def outside(values: Tensor, low: int, end: int) -> Tensor | None:
    """Which of the values are not in [low, end); None if all are, which is quick to tell."""
    if values.numel() == 0 or (low <= int(values.min()) and int(values.max()) < end):
        return None
    wide = values.long()
    return (wide < low) | (wide >= end)


def violation(
    cause: str, problem: str, argument: str, tensor: Tensor, wrong: Tensor | None, expected: str
) -> Violation | None:
    """For the first element that `wrong` marks, if there is one."""
    position = None if wrong is None else first(wrong)
    if wrong is None or position is None:
        return None
    value = read(tensor)[position].item()
    text = f"{value:.9g}" if isinstance(value, float) else str(value)
    return Violation(cause, problem, argument, tensor, position, text, expected, int(wrong.sum()))


def warn(finding: dict[str, Any]) -> None:
    """For valid arguments that a GPU may fail on all the same."""
    module = names.module_path(sys._getframe())
    notes = [f"the operator was called by {module}"] if module else []
    finding = {"code": "bad-argument", "severity": "warning", **finding, "notes": notes + finding["notes"]}
    if not frames.install():
        finding["stack"] = frames.python_stack(sys._getframe())
    core.record_finding(finding)


def from_to(low: int, end: int) -> str:
    return f"{low} to {end - 1}" if end > low else "none"


def unguarded(found: Violation | None) -> Violation | None:
    """For a kernel that has no assertion, and uses the value as it is."""
    if found:
        found.on_gpu = errors.ILLEGAL_ADDRESS
    return found
