"""Tests an operator's preconditions on saved arguments. No name in a bundle is ever called or imported."""

from __future__ import annotations

import ctypes
import json
import os
from typing import Any, BinaryIO

import torch
from torch import Tensor

from cuwhy.bundles import saving
from cuwhy.bundles.saving import RefusedError
from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops.call import base_name
from cuwhy.ops.memory import product
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules import sparse
from cuwhy.ops.rules.table import rules_for
from cuwhy.provenance.origin import Origin

DTYPES = {name: value for name, value in vars(torch).items() if isinstance(value, torch.dtype)}


class Decoder:
    def __init__(self, data: BinaryIO) -> None:
        self._data = data
        self._unread = os.fstat(data.fileno()).st_size

    def value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "float":
            return float(content)
        if kind == "tensor":
            return self._strided(content, self._device(content["device"]))
        if kind == "sparse":
            return self._sparse(content)
        if kind == "omitted":
            return None
        raise RefusedError(fact("bundle.unknown-kind", kind=kind[:40]))

    @staticmethod
    def _device(name: str) -> torch.device:
        device = torch.device(name)
        return device if device.type == "cuda" and torch.cuda.is_available() else torch.device("cpu")

    def _strided(self, saved: dict[str, Any], device: torch.device) -> Tensor:
        if saved["dtype"] not in DTYPES:
            raise RefusedError(fact("bundle.unknown-type", dtype=saved["dtype"][:40]))
        offset, size = saved["contents"]["offset"], saved["contents"]["size"]
        shape = [int(length) for length in saved["shape"]]
        self._unread -= size
        if size < 0 or self._unread < 0 or product(shape) > saving.MOST_ELEMENTS:
            raise RefusedError(fact("bundle.tensor-too-large"))
        dtype = DTYPES[saved["dtype"]]
        flat = torch.empty(size // torch.empty(0, dtype=dtype).element_size(), dtype=dtype)
        self._data.seek(offset)
        buffer = (ctypes.c_char * (flat.numel() * flat.element_size())).from_address(flat.data_ptr())
        if size and self._data.readinto(buffer) != size:  # type: ignore[attr-defined]
            raise RefusedError(fact("bundle.tensor-outside"))
        return flat.to(device).as_strided(shape, saved["strides"])

    def _sparse(self, saved: dict[str, Any]) -> Tensor:
        """On the CPU, where making one launches nothing."""
        parts = [self._strided(part["tensor"], torch.device("cpu")) for part in saved["parts"]]
        make: Any = {"coo": torch.sparse_coo_tensor, "csr": torch.sparse_csr_tensor}[saved["layout"]]
        return make(*parts, saved["shape"], check_invariants=False)


def checks_for(operator: dict[str, Any]) -> list[Any]:
    """Each takes the arguments, and returns what it requires of them."""
    if operator["check"] == saving.SPARSE_COORDINATES:
        return [lambda arguments: sparse.structure(*next(iter(arguments.items())))]
    rules = rules_for(base_name(operator["name"]), list(operator["arguments"]))
    if operator["check"] != saving.PRECONDITIONS or not rules:
        raise RefusedError(fact("bundle.no-rule", operator=operator["name"][:80]))
    return rules


def replay(stem: str) -> None:
    with open(stem + ".json", encoding="utf-8-sig") as file:
        manifest = json.load(file)
    operator = manifest["operator"]
    checks = checks_for(operator)
    with open(stem + ".data", "rb") as data:
        decoder = Decoder(data)
        arguments = {name: decoder.value(value) for name, value in operator["arguments"].items()}
    # Rules and messages ask which operator the program called, and here there is no program.
    called = manifest["finding"].get("operator", "")
    core.outermost_operator = lambda: called
    core.start_host_operator(operator["name"].encode(), False)
    found = preconditions.first_violation(checks, arguments)
    if found is not None:
        # Here all values come from the host, whatever made them in the program.
        found.origin = Origin()
        preconditions.report(found, saving.Call(operator["name"], arguments))
