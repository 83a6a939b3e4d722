"""`--capture`: saves an operator's arguments before each call, and tells the recorder where tensors lie."""

from __future__ import annotations

import array
import contextlib
import ctypes
import json
import os
import sys
import threading
from typing import Any

import torch
from torch import Tensor

from cuwhy.bundles import repeat_call, saving
from cuwhy.compat import cuda
from cuwhy.native import core, frames, recorder
from cuwhy.native.facts import encode, fact
from cuwhy.ops import modes
from cuwhy.ops.call import OpCall, Pipeline, Signature, proceed, tensors_in
from cuwhy.ops.rules.table import rules_for
from cuwhy.provenance.containers import is_plain

MOST_BYTES = 1 << 30
CONSTANTS = (torch.dtype, torch.layout, torch.memory_format, torch.device)

# What the recorder points at.
_alive: dict[str, Any] = {}
# The captured call has overrun its memory or was given a bad value, and the job goes on.
_is_final = threading.Event()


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
            raise saving.RefusedError(fact("bundle.too-many-bytes"))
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


def save(stem: str, schema: Signature, arguments: dict[str, Any]) -> None:
    encoder = Encoder()
    encoded = {name: encoder.value(value) for name, value in arguments.items()}
    call = {"name": schema.full_name, "arguments": encoded, "settings": settings()}
    manifest = {
        "kind": "operator",
        "captured": {
            "step": recorder.step(),
            "has_rule": bool(rules_for(schema.base_name, list(arguments))),
            "stack": recorder.stack() or frames.python_stack(sys._getframe()),
        },
        "operator": {"name": schema.name, "check": saving.PRECONDITIONS, "arguments": encoded},
    }
    with open(repeat_call.__file__, encoding="utf-8") as file:
        script = file.read().replace('CALL = "{}"', f"CALL = {json.dumps(call)!r}", 1)
    replace_file(
        stem + ".data", [(ctypes.c_char * size).from_address(at) for at, size in encoder.pieces if size]
    )
    replace_file(stem + ".py", [script.encode()])
    replace_file(stem + ".json", [encode(manifest)])


def is_on_gpu(tensor: Tensor) -> bool:
    """Not a wrapper that the compiler or functorch has made."""
    return (
        is_plain(tensor)
        and tensor.is_cuda
        or (type(tensor) is Tensor and tensor.is_cuda and tensor.layout is not torch.strided)
    )


def wait_for_stream() -> bool:
    """False in a graph's capture, and after a fault: the capture of the call that led to that stays."""
    try:
        if torch.cuda.is_current_stream_capturing():
            return False
        torch.cuda.current_stream().synchronize()
    except RuntimeError:
        return False
    return True


def capture(call: OpCall) -> bool:
    if _is_final.is_set() or not any(map(is_on_gpu, tensors_in(list(call.arguments.values())))):
        return False
    stem = recorder.start()
    if stem is None or recorder.step() < int(os.environ["CUWHY_CAPTURE_FROM_STEP"]) or not wait_for_stream():
        return False
    try:
        save(stem + ".capture", call.signature, call.arguments)
    except Exception as error:
        refuse(stem, saving.reason_for(error))
    return True


def capture_and_proceed(call: OpCall) -> Any:
    if not capture(call):
        return proceed(call)
    faults = recorder.count_silent_faults()
    result = proceed(call)
    if wait_for_stream() and recorder.count_silent_faults() > faults:
        _is_final.set()
    return result


def refuse(stem: str | None, reason: Any) -> None:
    with contextlib.suppress(OSError):
        os.unlink(f"{stem}.capture.json")
    if stem is not None:
        with contextlib.suppress(OSError):
            replace_file(stem + ".capture.txt", [core.word(reason).encode()])


def install() -> None:
    _alive["lister"] = recorder.BlockLister(list_blocks)
    recorder.set_block_lister(_alive["lister"])
    wanted = os.environ["CUWHY_CAPTURE"]
    names = [name for name in cuda.operator_names() if wanted in (name, name.partition(".")[0])]
    if not names:
        return
    if not modes.HAS_OPEN_DISPATCHER:
        refuse(recorder.start(), fact("capture.too-old"))
        return
    from cuwhy.compat.dispatcher import registrar
    from cuwhy.ops.intercept.dispatcher import put_ahead

    with registrar(wanted.partition("::")[0]) as register:
        intercepted = [put_ahead(name, Pipeline([], capture_and_proceed), register) for name in names]
    if not any(intercepted):
        refuse(recorder.start(), fact("capture.no-tensors"))
