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
from cuwhy.ops.rules.advice import Advice
from cuwhy.provenance import names

LABEL = "label-out-of-range"
INDEX = "index-out-of-range"
DOMAIN = "value-out-of-domain"


# Stands in a requirement's facts for its total, which is known only once the values are read.
TOTAL = "$total"


class Bounds(NamedTuple):
    """The commonest test, which a GPU makes with a single kernel. Both ends are valid, and NaN is not."""

    low: float
    high: float
    ignored: int | None = None

    def __call__(self, values: Tensor) -> Tensor | None:
        if values.is_floating_point():
            return ~((wide(values) >= self.low) & (wide(values) <= self.high))
        wrong = outside(values, int(self.low), int(self.high) + 1)
        return wrong if wrong is None or self.ignored is None else wrong & (values.long() != self.ignored)


class Total(NamedTuple):
    of: Tensor
    bounds: Bounds
    factor: int = 1


@dataclasses.dataclass
class Violation:
    requirement: Requirement
    position: tuple[int, ...] | None  # None if the tensor as a whole is at fault.
    value: str | Fact
    count: int
    help: list[Fact]
    origin: Any = None  # Once it has been traced.


@dataclasses.dataclass
class Requirement:
    cause: str
    problem: Fact  # Follows the operator's name: "was given a label outside its 19 classes".
    argument: str
    tensor: Tensor
    expected: Fact  # Follows "but": "the valid labels are 0 to 18".
    # From the tensor's values, a mask of the bad ones, or None for an empty mask. It never waits for a GPU.
    offenders: Bounds | Callable[[Tensor], Tensor | None] | None = None
    # Without `offenders`, the tensor as a whole is at fault for this, unless `total` is within bounds.
    value: str | Fact = ""
    advice: Advice | Callable[[Tensor], list[Fact]] | None = None
    on_gpu: int = errors.DEVICE_ASSERT
    code: str = "bad-argument"
    total: Total | None = None

    @property
    def indexes_a_table(self) -> bool:
        return self.problem["fact"] == "row.outside"

    def violation(self) -> Violation | None:
        if self.total is not None:
            total = int(memory.read(self.total.of).sum()) * self.total.factor
            return (
                None
                if self.total.bounds.low <= total <= self.total.bounds.high
                else self.broken_by_total(total)
            )
        if self.offenders is None:
            return Violation(self, None, self.value, 1, self.advice(self.tensor) if self.advice else [])
        values = memory.read(self.tensor)
        wrong = self.offenders(values)
        if wrong is None or not wrong.any():
            return None
        position = first(wrong)
        return self.broken_by(values, position, values[position].item(), int(wrong.sum()))

    def broken_by(self, values: Tensor, position: tuple[int, ...], value: float, count: int) -> Violation:
        return Violation(
            self, position, names.value_text(value), count, self.advice(values) if self.advice else []
        )

    def broken_by_total(self, total: int) -> Violation:
        def filled(words: Any) -> Any:
            return {name: total if value == TOTAL else value for name, value in words.items()}

        return Violation(
            dataclasses.replace(self, expected=filled(self.expected)), None, filled(self.value), 1, []
        )


Requirements = List[Requirement]


def wide(values: Tensor) -> Tensor:
    """The CPU lacks some operators for narrower types."""
    return values if values.dtype is torch.float64 else values.float()


def is_integer(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.dtype in (torch.int64, torch.int32)


def first(wrong: Tensor) -> tuple[int, ...]:
    return names.position_of(int(wrong.reshape(-1).to(torch.uint8).argmax()), wrong.shape)


def outside(values: Tensor, low: int, end: int) -> Tensor | None:
    """Which of the values are not in [low, end). None if all are, which is quick to tell on the CPU."""
    if values.numel() == 0 or (not values.is_cuda and low <= int(values.min()) and int(values.max()) < end):
        return None
    values = values.long()
    return (values < low) | (values >= end)


def or_falling(wrong: Tensor, offsets: Tensor) -> Tensor:
    """Adds those that are less than the one before, unless others are bad already and would explain that."""
    wrong[..., 1:] |= (offsets[..., 1:] < offsets[..., :-1]) & ~wrong.any()
    return wrong


def from_to(low: int, end: int) -> Fact:
    return fact("range", low=low, high=end - 1) if end > low else fact("range.empty")


def unguarded(requirements: Requirements) -> Requirements:
    """For a kernel that has no assertion, and uses the value as it is."""
    return [dataclasses.replace(each, on_gpu=errors.ILLEGAL_ADDRESS) for each in requirements]


def with_advice(requirements: Requirements, advice: Fact) -> Requirements:
    return [dataclasses.replace(each, advice=Advice("for_any", (advice,))) for each in requirements]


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
