"""`--capture`: saves an operator's arguments before each call, and tells the recorder where tensors lie."""

from __future__ import annotations

import array
import contextlib
import ctypes
import json
import os
import sys
from typing import Any, Callable

import torch
from torch import Tensor

from cuwhy.bundles import saving
from cuwhy.compat import features
from cuwhy.compat.dynamo import untraced
from cuwhy.native import frames, recorder
from cuwhy.ops import modes
from cuwhy.ops.schema import Schema

MOST_BYTES = 1 << 30
CONSTANTS = (torch.dtype, torch.layout, torch.memory_format, torch.device)

# What the recorder or the dispatcher points at.
_alive: dict[str, Any] = {}


def list_blocks() -> int | None:
    """As `Block` in src/preload/recorder/capture.h. They give a captured kernel its tensors' exact bounds."""
    with contextlib.suppress(Exception):
        words = _alive["blocks"] = array.array("Q")
        for segment in sorted(torch.cuda.memory_snapshot(), key=lambda segment: segment["address"]):
            address = segment["address"]
            for block in segment["blocks"]:
                used = block.get("requested_size", block["size"]) if block["state"] != "inactive" else 0
                words.extend((address, block["size"], used))
                address += block["size"]
        words.extend((0, 0, 0))
        return words.buffer_info()[0]
    return None


class Encoder(saving.Encoder):
    """With all that repeating the call needs."""

    def value(self, value: Any) -> Any:
        if isinstance(value, CONSTANTS):
            return {"omitted": str(value)}
        return super().value(value)

    def _read(self, tensor: Tensor) -> Tensor:
        return tensor.detach().cpu()

    def _strided(self, tensor: Tensor) -> dict[str, Any]:
        if self._end + tensor.numel() * tensor.element_size() > MOST_BYTES:
            raise ValueError("its tensors have more than the 1 GiB that a bundle holds")
        view = {"strides": list(tensor.stride()), "offset": tensor.storage_offset()}
        return {**super()._strided(tensor), "view": view}


def settings() -> dict[str, bool]:
    cudnn = torch.backends.cudnn
    values = {name: getattr(cudnn, name) for name in ("enabled", "benchmark", "deterministic")}
    # A program that has used the newer settings of precision may not be asked for these.
    with contextlib.suppress(RuntimeError):
        values.update(allow_tf32=cudnn.allow_tf32, matmul_tf32=torch.backends.cuda.matmul.allow_tf32)
    return values


def replace_file(path: str, pieces: list[Any]) -> None:
    with open(path + ".part", "wb") as file:
        file.writelines(pieces)
    os.replace(path + ".part", path)


def save(stem: str, schema: Schema, arguments: dict[str, Any]) -> None:
    encoder = Encoder()
    encoded = {name: encoder.value(value) for name, value in arguments.items()}
    call = {"name": schema.full_name, "arguments": encoded, "settings": settings()}
    manifest = {
        "kind": "operator",
        "captured": {
            "step": recorder.step(),
            "stack": recorder.stack() or frames.python_stack(sys._getframe()),
        },
        "operator": {"name": schema.name, "check": saving.PRECONDITIONS, "arguments": encoded},
    }
    with open(os.path.join(os.path.dirname(__file__), "repeat_call.py"), encoding="utf-8") as file:
        script = file.read().replace('CALL = "{}"', f"CALL = {json.dumps(call)!r}", 1)
    replace_file(
        stem + ".data", [(ctypes.c_char * size).from_address(at) for at, size in encoder.pieces if size]
    )
    replace_file(stem + ".py", [script.encode()])
    replace_file(stem + ".json", [json.dumps(manifest, ensure_ascii=False).encode("utf-8", "replace")])


def capture(schema: Schema, arguments: dict[str, Any]) -> None:
    stem = recorder.start()
    if stem is None or recorder.step() < int(os.environ["CUWHY_CAPTURE_FROM_STEP"]):
        return
    if torch.cuda.is_current_stream_capturing():
        return
    # After a fault this raises, and the capture of the call that led to it stays.
    torch.cuda.current_stream().synchronize()
    try:
        save(stem + ".capture", schema, arguments)
    except Exception as error:
        refuse(stem, features.first_line(error))


def refuse(stem: str | None, reason: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(f"{stem}.capture.json")
    if stem is not None:
        with contextlib.suppress(OSError):
            replace_file(stem + ".capture.txt", [reason.encode("utf-8", "replace")])


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def has_kernel(name: str, key: Any) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(name, key)


def backend_key(name: str, tensors: list[Tensor]) -> Any:
    """That of the kernel which the dispatcher would call next."""
    key = torch._C.DispatchKey
    keys = torch._C.DispatchKeySet(key.CPU)
    for tensor in tensors:
        keys = keys | torch._C._dispatch_keys(tensor)
    backend = (keys & torch._C._dispatch_keyset_full_after(key.BackendSelect)).highestPriorityTypeId()
    composites = (
        key.CompositeExplicitAutogradNonFunctional,
        key.CompositeExplicitAutograd,
        key.CompositeImplicitAutograd,
    )
    for candidate in (backend, *composites):
        if has_kernel(name, candidate):
            return candidate
    raise NotImplementedError(f"Could not run '{name}' with arguments from the '{backend.name}' backend.")


def capturing(schema: Schema, next_key: Callable[[str, list[Tensor]], Any]) -> Callable[..., Any]:
    @untraced
    def kernel(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            tensors = tensors_in([*args, *kwargs.values()])
            if any(map(is_real, tensors)):
                with contextlib.suppress(RuntimeError):
                    capture(schema, schema.bind(args, kwargs))
            return schema.operator._op_dk(next_key(schema.full_name, tensors), *args, **kwargs)

    return kernel


def is_real(tensor: Tensor) -> bool:
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.is_cuda
        and not torch._is_functional_tensor(tensor)
    )


def intercept(name: str, registry: Any) -> bool:
    schema = Schema(name)
    # One that makes a tensor from nothing has no inputs, and picks its own backend.
    if not schema.tensors or has_kernel(name, "BackendSelect"):
        return False
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    if has_kernel(name, "CompositeImplicitAutograd") and not has_kernel(name, "CUDA"):
        # It only calls others, which autograd must see.
        for key in ("AutogradCUDA", "CUDA"):
            registry.impl(name.partition("::")[2], capturing(schema, lambda *_: composite), key)
    else:
        registry.impl(name.partition("::")[2], capturing(schema, backend_key), "BackendSelect")
    return True


def install() -> None:
    _alive["lister"] = recorder.BlockLister(list_blocks)
    recorder.set_block_lister(_alive["lister"])
    wanted = os.environ["CUWHY_CAPTURE"]
    names = [name for name in modes.all_names() if wanted in (name, name.partition(".")[0])]
    if not names:
        return
    if not modes.HAS_HOST_OPERATORS:
        refuse(recorder.start(), "capturing an operator needs PyTorch 2.0 or later")
        return
    from cuwhy.ops.intercept import dispatcher

    registry = _alive["registry"] = torch.library.Library(wanted.partition("::")[0], "IMPL")
    with dispatcher.quietly():
        intercepted = [intercept(name, registry) for name in names]
    if not any(intercepted):
        refuse(recorder.start(), "it takes no tensors, or chooses its own device")
