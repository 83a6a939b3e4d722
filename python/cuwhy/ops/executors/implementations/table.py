"""Operators that exist only for CUDA, or that take there what their CPU kernel refuses.

An implementation takes CPU tensors, under the names that the operator's schema gives them.
"""

from __future__ import annotations

from typing import Any, Callable

import torch

from cuwhy.ops.schema import Schema

Implementation = Callable[..., Any]

# By the dispatcher's name, without "aten::". For an overload with `out`, the results are copied there.
IMPLEMENTATIONS: dict[str, Implementation] = {}


def implements(*names: str) -> Callable[[Implementation], Implementation]:
    def register(function: Implementation) -> Implementation:
        IMPLEMENTATIONS.update(dict.fromkeys(names, function))
        return function

    return register


def find(name: str) -> Implementation | None:
    return IMPLEMENTATIONS.get(name.replace("aten::", "", 1))


def implementation_of(schema: Schema) -> Callable[[dict[str, Any]], Any]:
    function = find(schema.full_name)
    if function is None:
        return schema.call
    code = function.__code__
    wanted = [name for name in code.co_varnames[: code.co_argcount] if name in schema.parameters]

    def compute(arguments: dict[str, Any]) -> Any:
        complete = {**schema.defaults, **arguments}
        result = function(**{name: complete[name] for name in wanted})
        if not schema.outputs:
            return result
        outs = [arguments[name] for name in schema.outputs]
        for out, value in zip(outs, result if len(outs) > 1 else [result]):
            (out if out.shape == value.shape else out.resize_(value.shape)).copy_(value)
        return tuple(outs) if len(outs) > 1 else outs[0]

    return compute


def wide(tensor: Any) -> Any:
    """In the type that CUDA accumulates in."""
    return (
        tensor.float() if tensor is not None and tensor.dtype in (torch.float16, torch.bfloat16) else tensor
    )


def like(tensor: Any, model: Any) -> Any:
    return None if tensor is None or model is None else tensor.to(model.dtype)
