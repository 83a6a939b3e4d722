"""Logs a broken precondition, with the operator's arguments if the run saves bundles."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from cuwhy.native import core
from cuwhy.native.facts import Fact, error_text, fact
from cuwhy.ops import memory

aten = torch.ops.aten

PRECONDITIONS = "preconditions"
SPARSE_COORDINATES = "sparse-coordinates"
# Of one tensor. An expanded one takes no room in the file, but testing it does.
MOST_ELEMENTS = 1 << 30


class RefusedError(Exception):
    """Its argument is the fact that says why."""


def reason_for(error: Exception) -> Fact | str:
    return error.args[0] if isinstance(error, RefusedError) else error_text(error)


class Call(NamedTuple):
    operator: str
    arguments: dict[str, Any]
    check: str = PRECONDITIONS


class Encoder:
    def __init__(self) -> None:
        self.pieces: list[tuple[int, int]] = []
        self._owners: list[Tensor] = []
        self._end = 0

    def value(self, value: Any) -> Any:
        if value is None or isinstance(value, (bool, int, str)):
            return value
        if isinstance(value, float):
            return {"float": repr(float(value))}
        if isinstance(value, (list, tuple)):
            return [self.value(item) for item in value]
        if isinstance(value, Tensor):
            return self._tensor(value)
        # A generator, a dtype or the like, which no precondition reads.
        return {"omitted": type(value).__name__}

    def _tensor(self, tensor: Tensor) -> dict[str, Any]:
        if tensor.layout is torch.strided:
            return {"tensor": self._strided(tensor)}
        if tensor.layout is torch.sparse_coo:
            layout, parts = "coo", [aten._indices(tensor), aten._values(tensor)]
        elif tensor.layout is torch.sparse_csr:
            layout, parts = "csr", [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
        else:
            raise RefusedError(fact("bundle.layout", layout=str(tensor.layout)))
        return {"sparse": {"layout": layout, "shape": list(tensor.shape), "parts": self.value(parts)}}

    def _read(self, tensor: Tensor) -> Tensor:
        return memory.read(tensor)

    def _strided(self, tensor: Tensor) -> dict[str, Any]:
        if tensor.numel() > MOST_ELEMENTS:
            raise RefusedError(fact("bundle.too-many-elements", count=MOST_ELEMENTS))
        values = self._read(tensor).resolve_conj().resolve_neg()
        # What lies between a slice's elements is none of the operator's business.
        if not is_gapless(values):
            values = values.contiguous()
        size = memory.span(values) if values.numel() else 0
        self._owners.append(values)
        self.pieces.append((values.data_ptr(), size))
        self._end += size
        return {
            "dtype": str(values.dtype).replace("torch.", ""),
            "shape": list(values.shape),
            "strides": list(values.stride()),
            "device": str(tensor.device),
            "contents": {"offset": self._end - size, "size": size},
        }


def is_gapless(tensor: Tensor) -> bool:
    """Dense, but for the dimensions that are expanded."""
    sizes = [size if stride else min(size, 1) for size, stride in zip(tensor.shape, tensor.stride())]
    return memory.is_dense(tensor.as_strided(sizes, tensor.stride()))


def log_without_bundle(finding: dict[str, Any], reason: Fact | str) -> None:
    notes = [fact("bundle.not-saved", reason=reason)] if core.wants_bundles() else []
    core.log_finding({**finding, "notes": finding["notes"] + notes})


def log(finding: dict[str, Any], call: Call) -> None:
    if not core.wants_bundles():
        core.log_finding(finding)
        return
    encoder = Encoder()
    try:
        arguments = {name: encoder.value(value) for name, value in call.arguments.items()}
    except Exception as error:
        log_without_bundle(finding, reason_for(error))
        return
    operator = {"name": call.operator, "check": call.check, "arguments": arguments}
    core.log_bundled_finding(finding, {"kind": "operator", "operator": operator}, encoder.pieces)
