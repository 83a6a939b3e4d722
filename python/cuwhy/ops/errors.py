"""The exceptions that a program gets on a GPU, and findings for those that PyTorch raises by itself."""

from __future__ import annotations

import ctypes
import traceback
from typing import Any

import torch

from cuwhy.boot import failures
from cuwhy.boot.options import like_hardware
from cuwhy.native import core, frames

DEVICE_ASSERT = "device-side assert triggered"
ILLEGAL_ADDRESS = "an illegal memory access was encountered"
NOT_SUPPORTED = "operation not supported"
ERROR_CODES = {DEVICE_ASSERT: 710, ILLEGAL_ADDRESS: 700, NOT_SUPPORTED: 801}

MIXED_DEVICES = (
    "Expected all tensors to be on the same device",
    "indices should be either on cpu or on the same device",
    ".FloatTensor) and weight type (torch.cuda.",
    "Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor)",
)
MOVE_HELP = "move the odd one with `.to(device)`; a tensor that a module keeps moves with it only as a buffer"


def cuda_error(kind: str, detail: str) -> RuntimeError:
    if like_hardware() and kind != NOT_SUPPORTED:
        core.raise_fault(torch.cuda.current_device(), ERROR_CODES[kind])
    return accelerator_error(ERROR_CODES[kind], detail)


def accelerator_error(code: int, detail: str) -> RuntimeError:
    text_of = ctypes.CDLL(None)["cudaGetErrorString"]
    text_of.restype = ctypes.c_char_p
    text = f"CUDA error: {text_of(code).decode()}\ncuwhy: {detail}"
    error: Any = getattr(torch, "AcceleratorError", RuntimeError)(text)
    error.error_code = code
    return error


def wrong_device_finding(message: str, cause: str, evidence: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "code": "bad-argument",
        "message": message,
        "causes": [{"id": "wrong-device", "confidence": "proved", "message": cause, "evidence": evidence}],
        "help": [MOVE_HELP],
    }


def refuse_mixed_devices(
    operator: str, argument: str, actual: torch.device, expected: torch.device
) -> Exception:
    """PyTorch refuses these before it launches anything, so a program may try and go on."""
    cause = f"`{argument}` is on {actual}, but the other tensors are on {expected}"
    evidence = [{"tensor": argument, "value": str(actual)}]
    finding = wrong_device_finding(f"`{operator}` was given tensors on different devices", cause, evidence)
    core.record_finding({**finding, "severity": "note"}, survivable=True)
    error: Any = RuntimeError(
        f"{MIXED_DEVICES[0]}, but found at least two devices, {expected} and {actual}! "
        f"(when checking argument for argument {argument} in method {operator})"
    )
    error.recorded_by_cuwhy = True
    return error


def explain_mixed_devices(error: BaseException) -> None:
    """An operator that runs as kernels checks devices by itself, and watching it do so would cost time."""
    if not isinstance(error, RuntimeError) or hasattr(error, "recorded_by_cuwhy"):
        return
    text = str(error).partition("\n")[0]
    if any(words in text for words in MIXED_DEVICES):
        finding = wrong_device_finding("an operator was given tensors on different devices", text, [])
        calls = reversed(list(traceback.walk_tb(error.__traceback__)))
        stack = [
            frames.describe(frame.f_code, line) for frame, line in calls if not frames.is_own(frame.f_code)
        ]
        core.record_finding({**finding, "stack": stack})


def word_out_of_memory_as_usual() -> None:
    """Programs that retry with a smaller batch look for the default allocator's words, which ours lacks."""

    def initialize(error: BaseException, *arguments: Any) -> None:
        if len(arguments) == 1 and str(arguments[0]).startswith("Allocation on device"):
            arguments = (f"CUDA out of memory. {arguments[0]}",)
        RuntimeError.__init__(error, *arguments)

    if hasattr(torch.cuda, "OutOfMemoryError"):
        torch.cuda.OutOfMemoryError.__init__ = initialize


def install() -> None:
    word_out_of_memory_as_usual()
    failures.explainers.append(explain_mixed_devices)
