"""The table of rules.

A rule is a function whose parameters are named as in its operators' schemas. It returns what the call
requires, and reads no value for that. Where shapes or types are wrong it stays silent: PyTorch reports those.
"""

from __future__ import annotations

import inspect
from typing import Callable, Collection

from cuwhy.ops.call import Arguments
from cuwhy.ops.rules.requirement import Requirements

RuleFunction = Callable[..., Requirements]


class Rule:
    def __init__(self, function: RuleFunction) -> None:
        self.function = function
        parameters = inspect.signature(function).parameters
        self.parameters = list(parameters)
        self.required = {name for name, each in parameters.items() if each.default is each.empty}

    def __call__(self, arguments: Arguments) -> Requirements:
        return self.function(**{name: arguments[name] for name in self.parameters if name in arguments})


# By the operator's base name. A rule serves those overloads that have all its required parameters.
RULES: dict[str, list[Rule]] = {}


# Operators that `record` leaves alone. Their rules read no values, and every layer calls them, so a test
# would cost several percent of the host's time.
NOT_RECORDED: set[str] = set()

# `record` plans a call once for its integers, and its tensors' shapes, strides, types and devices. These
# operators' rules depend on more.
NOT_PLANNED: set[str] = set()


def required_by(
    *operators: str, is_recorded: bool = True, is_planned: bool = True
) -> Callable[[RuleFunction], RuleFunction]:
    NOT_PLANNED.update(() if is_planned else operators)
    NOT_RECORDED.update(() if is_recorded else operators)

    def register(function: RuleFunction) -> RuleFunction:
        rule = Rule(function)
        for operator in operators:
            RULES.setdefault(operator, []).append(rule)
        return function

    return register


def rules_for(base_name: str, parameters: Collection[str]) -> list[Rule]:
    return [rule for rule in RULES.get(base_name, []) if rule.required.issubset(parameters)]
