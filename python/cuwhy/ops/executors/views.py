"""One call of a host operator: its CUDA tensors become CPU views, and its results CUDA tensors."""

from __future__ import annotations

from typing import Any, Iterable

import torch
from torch import Tensor

from cuwhy.compat import transfer
from cuwhy.ops import memory
from cuwhy.ops.executors.forecast import StaysOnCpu
from cuwhy.ops.schema import Schema


class HostViews:
    def __init__(self, schema: Schema, device: torch.device, given: Iterable[Any] = ()) -> None:
        self._schema = schema
        self._device = device
        self._views = memory.Views(schema.short_name)
        # By the CUDA tensor's id: it, and the host tensor.
        self._on_host: dict[int, tuple[Tensor, Tensor]] = {}
        # What the CPU's operator was given, and might return.
        self._given = list(given)
        self.made: list[Tensor] = []
        self.made_nan = False
        # By the host tensor's id: it, the CUDA tensor, and its address at first.
        self._written: dict[int, tuple[Tensor, Tensor, int | None]] = {}

    def to_host(self, arguments: dict[str, Any], copy_outputs: bool) -> dict[str, Any]:
        converted = dict(arguments)
        for name in self._schema.tensors:
            value = arguments.get(name)
            writes = name in self._schema.written
            if isinstance(value, Tensor):
                converted[name] = self._tensor_to_host(value, writes, copy_outputs and writes)
            elif isinstance(value, (list, tuple)):
                converted[name] = [
                    self._tensor_to_host(item, writes, copy_outputs and writes) for item in value
                ]
        return converted

    def _tensor_to_host(self, tensor: Any, writes: bool, copy: bool) -> Any:
        if not isinstance(tensor, Tensor):
            return tensor
        if not tensor.is_cuda:
            self._given.append(tensor)
            if writes:
                self._written[id(tensor)] = (tensor, tensor, None)
            return tensor
        _, host = self._on_host.get(id(tensor), (None, None))
        is_plain = tensor.layout is torch.strided and not tensor.is_nested
        if host is None:
            host = self._views.of(tensor, writes) if is_plain else tensor.cpu()
            if copy and is_plain:
                host = host.clone()
            self._on_host[id(tensor)] = (tensor, host)
            self._given.append(host)
        if writes:
            self._written[id(host)] = (host, tensor, host.data_ptr() if is_plain and not copy else None)
        return host

    def to_device(self, result: Any) -> Any:
        for host, tensor, address in self._written.values():
            if host is tensor:
                continue
            if address is None or host.data_ptr() != address:
                self._write_back(host, tensor)
            elif host.shape != tensor.shape or host.stride() != tensor.stride():
                # It was reshaped within its storage.
                tensor.resize_(host.shape).as_strided_(host.shape, host.stride())
        return self._result_to_device(result)

    def _write_back(self, host: Tensor, tensor: Tensor) -> None:
        if tensor.layout is torch.sparse_coo:
            tensor.sparse_resize_and_clear_(host.shape, host.sparse_dim(), host.dense_dim()).copy_(host)
        elif tensor.layout is not torch.strided:
            source = host.to(tensor.device)
            tensor.resize_as_sparse_(source).copy_(source)
        elif tensor.is_nested:
            tensor.copy_(host.to(tensor.device))
        else:
            if tensor.shape != host.shape:
                tensor.resize_(host.shape)
                if memory.is_dense(host):
                    tensor.as_strided_(host.shape, host.stride())
            memory.Views(self._schema.short_name).of(tensor, writes=True).copy_(host)

    def _result_to_device(self, result: Any) -> Any:
        if isinstance(result, Tensor):
            written = self._written.get(id(result))
            if written:
                return written[1]
            tensor = transfer.move_to_device(result, self._device.index, self._given)
            if tensor is None:
                tensor, holds_nan = memory.upload(result, self._device)
                self.made_nan |= holds_nan
            self.made.append(tensor)
            return tensor
        if isinstance(result, StaysOnCpu):
            return result.tensor
        if isinstance(result, (tuple, list)):
            items = [self._result_to_device(item) for item in result]
            return items if isinstance(result, list) else tuple(items)
        return result
