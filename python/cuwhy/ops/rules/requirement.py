"""What a rule requires of one tensor, and how that is broken."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any, Callable, List, NamedTuple

import torch
from torch import Tensor

from cuwhy.native import core, frames
from cuwhy.native.facts import Fact, fact
from cuwhy.ops import errors, memory
from cuwhy.provenance import names

LABEL = "label-out-of-range"
INDEX = "index-out-of-range"
DOMAIN = "value-out-of-domain"


class Terms(NamedTuple):
    """Enough to make a requirement again, for another tensor in another process."""

    rule: str
    limit: int
    ignored: int | None = None


@dataclasses.dataclass
class Violation:
    requirement: Requirement
    position: tuple[int, ...] | None  # None if the tensor as a whole is at fault.
    value: str | Fact
    count: int
    help: list[Fact]


@dataclasses.dataclass
class Requirement:
    cause: str
    problem: Fact  # Follows the operator's name: "was given a label outside its 19 classes".
    argument: str
    tensor: Tensor
    expected: Fact  # Follows "but": "the valid labels are 0 to 18".
    # From the tensor's values on the CPU, a mask of the bad ones. None stands for an empty mask.
    offenders: Callable[[Tensor], Tensor | None] | None = None
    # Without `offenders`, the rule has found the tensor as a whole at fault, for this.
    value: str | Fact = ""
    advice: Callable[[Tensor], list[Fact]] | None = None
    on_gpu: int = errors.DEVICE_ASSERT
    code: str = "bad-argument"
    terms: Terms | None = None

    def violation(self) -> Violation | None:
        if self.offenders is None:
            return Violation(self, None, self.value, 1, self.advice(self.tensor) if self.advice else [])
        values = memory.read(self.tensor)
        wrong = self.offenders(values)
        if wrong is None or not wrong.any():
            return None
        position = first(wrong)
        value = values[position].item()
        text = f"{value:.9g}" if isinstance(value, float) else str(value)
        return Violation(self, position, text, int(wrong.sum()), self.advice(values) if self.advice else [])


Requirements = List[Requirement]


def is_integer(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.dtype in (torch.int64, torch.int32)


def first(wrong: Tensor) -> tuple[int, ...]:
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


def from_to(low: int, end: int) -> Fact:
    return fact("range", low=low, high=end - 1) if end > low else fact("range.empty")


def unguarded(requirements: Requirements) -> Requirements:
    """For a kernel that has no assertion, and uses the value as it is."""
    return [dataclasses.replace(each, on_gpu=errors.ILLEGAL_ADDRESS) for each in requirements]


def with_advice(requirements: Requirements, advice: Fact) -> Requirements:
    return [dataclasses.replace(each, advice=lambda _: [advice]) for each in requirements]


def warn(message: Fact, cause: dict[str, Any], value: int, note: Fact, help: list[Fact]) -> None:
    """For valid arguments that a GPU may fail on all the same."""
    module = names.module_path(sys._getframe())
    finding = {
        "code": "bad-argument",
        "severity": "warning",
        "message": message,
        "causes": [{**cause, "evidence": [{"value": str(value)}]}],
        "notes": [fact("operator.called-by", module=module), note] if module else [note],
        "help": help,
    }
    if not frames.install():
        finding["stack"] = frames.python_stack(sys._getframe())
    core.log_finding(finding)
