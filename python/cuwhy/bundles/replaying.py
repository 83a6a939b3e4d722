"""Tests an operator's preconditions on saved arguments. No name in a bundle is ever called or imported."""

from __future__ import annotations

import ctypes
import json
import os
from typing import Any, BinaryIO

import torch
from torch import Tensor

from cuwhy.bundles import saving
from cuwhy.native import core
from cuwhy.ops.executors.limits import product
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules import indices
from cuwhy.ops.rules.table import Violation, rules_for
from cuwhy.ops.schema import base_name

DTYPES = {name: value for name, value in vars(torch).items() if isinstance(value, torch.dtype)}


class RefusedError(Exception):
    pass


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
        raise RefusedError(f"it has an argument of the unknown kind `{kind:.40}`")

    @staticmethod
    def _device(name: str) -> torch.device:
        device = torch.device(name)
        return device if device.type == "cuda" and torch.cuda.is_available() else torch.device("cpu")

    def _strided(self, saved: dict[str, Any], device: torch.device) -> Tensor:
        if saved["dtype"] not in DTYPES:
            raise RefusedError(f"this PyTorch has no type `{saved['dtype']:.40}`")
        offset, size = saved["contents"]["offset"], saved["contents"]["size"]
        shape = [int(length) for length in saved["shape"]]
        self._unread -= size
        if size < 0 or self._unread < 0 or product(shape) > saving.MOST_ELEMENTS:
            raise RefusedError("it has a tensor that is larger than its data, or than a bundle may hold")
        dtype = DTYPES[saved["dtype"]]
        flat = torch.empty(size // torch.empty(0, dtype=dtype).element_size(), dtype=dtype)
        self._data.seek(offset)
        buffer = (ctypes.c_char * (flat.numel() * flat.element_size())).from_address(flat.data_ptr())
        if size and self._data.readinto(buffer) != size:  # type: ignore[attr-defined]
            raise RefusedError("it has a tensor that lies outside its data")
        return flat.to(device).as_strided(shape, saved["strides"])

    def _sparse(self, saved: dict[str, Any]) -> Tensor:
        """On the CPU, where making one launches nothing."""
        parts = [self._strided(part["tensor"], torch.device("cpu")) for part in saved["parts"]]
        make: Any = {"coo": torch.sparse_coo_tensor, "csr": torch.sparse_csr_tensor}[saved["layout"]]
        return make(*parts, saved["shape"], check_invariants=False)


def checks_for(operator: dict[str, Any]) -> list[Any]:
    """Each takes the arguments, and returns a Violation or None."""
    if operator["check"] == saving.SPARSE_COORDINATES:
        return [lambda arguments: indices.sparse_coordinates(*next(iter(arguments.items())))]
    rules = rules_for(base_name(operator["name"]), list(operator["arguments"]))
    if operator["check"] != saving.PRECONDITIONS or not rules:
        raise RefusedError(f"cuwhy has no precondition for `{operator['name']:.80}` with these arguments")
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
    found: Violation | None = next(filter(None, (check(arguments) for check in checks)), None)
    if found is not None:
        preconditions.report(operator["name"], found, saving.Call(operator["name"], arguments))
