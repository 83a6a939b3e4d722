"""Prints which rules fit no schema of this PyTorch."""

import contextlib
import json

import torch

with contextlib.suppress(ImportError):
    import torchvision  # noqa: F401

from cuwhy.ops.rules.table import RULES

absent, unbound, known = [], [], {}
for name, rules in RULES.items():
    spellings = [name] if "::" in name else ["aten::" + name, "aten::" + name + "_"]
    schemas = [schema for each in spellings for schema in torch._C._jit_get_schemas_for_operator(each)]
    overloads = [{argument.name for argument in schema.arguments} for schema in schemas]
    if not overloads:
        absent.append(name)
        continue
    for rule in rules:
        known.setdefault(rule, set()).update(*overloads)
        if not any(rule.required <= overload for overload in overloads):
            unbound.append(f"{name}: {rule.function.__name__}")
unknown = [
    f"{rule.function.__name__}: {each}" for rule in known for each in set(rule.parameters) - known[rule]
]
print(json.dumps({"absent": absent, "unbound": unbound, "unknown_parameters": unknown}))
