"""The exceptions that a program gets on a GPU, and findings for those that PyTorch raises by itself."""

from __future__ import annotations

import ctypes
import traceback
from typing import Any

import torch

from cuwhy.boot import failures
from cuwhy.boot.options import like_hardware
from cuwhy.native import core, frames
from cuwhy.native.facts import Fact, fact

# Of cudaError_t.
ILLEGAL_ADDRESS, DEVICE_ASSERT, MISALIGNED, NOT_SUPPORTED = 700, 710, 716, 801

MIXED_DEVICES = (
    "Expected all tensors to be on the same device",
    "indices should be either on cpu or on the same device",
    ".FloatTensor) and weight type (torch.cuda.",
    "Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor)",
)


def cuda_error(code: int, detail: Fact) -> RuntimeError:
    if like_hardware() and code != NOT_SUPPORTED:
        core.raise_fault(torch.cuda.current_device(), code)
    return accelerator_error(code, detail)


def accelerator_error(code: int, detail: Fact) -> RuntimeError:
    text_of = ctypes.CDLL(None)["cudaGetErrorString"]
    text_of.restype = ctypes.c_char_p
    text = f"CUDA error: {text_of(code).decode()}\ncuwhy: {core.word(detail)}"
    error: Any = getattr(torch, "AcceleratorError", RuntimeError)(text)
    error.error_code = code
    return error


def log_refusal(finding: dict[str, Any], error: Any) -> None:
    """A note, unless the program dies of `error`."""
    core.log_finding({**finding, "severity": "note"}, survivable=True)
    error.logged_by_cuwhy = True


def wrong_device_finding(message: Fact, cause: Fact | str, evidence: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "code": "bad-argument",
        "message": message,
        "causes": [{"id": "wrong-device", "confidence": "proved", "message": cause, "evidence": evidence}],
        "help": [fact("advice.move-to-device")],
    }


def log_wrong_device(
    operator: str, argument: str, actual: torch.device, expected: torch.device, error: BaseException
) -> None:
    message = fact("operator.problem", operator=operator, problem=fact("devices.mixed"))
    cause = fact(
        "tensor.is-on",
        name=argument,
        value=str(actual),
        expected=fact("devices.others", device=str(expected)),
    )
    log_refusal(wrong_device_finding(message, cause, [{"tensor": argument, "value": str(actual)}]), error)


def explain_mixed_devices(error: BaseException) -> None:
    """An operator that runs as kernels checks devices by itself, and watching it do so would cost time."""
    if not isinstance(error, RuntimeError) or hasattr(error, "logged_by_cuwhy"):
        return
    text = str(error).partition("\n")[0]
    if any(words in text for words in MIXED_DEVICES):
        finding = wrong_device_finding(fact("devices.mixed-somewhere"), text, [])
        calls = reversed(list(traceback.walk_tb(error.__traceback__)))
        stack = [
            frames.describe(frame.f_code, line) for frame, line in calls if not frames.is_own(frame.f_code)
        ]
        core.log_finding({**finding, "stack": stack})


def explain_allocator(error: BaseException) -> None:
    """Sharing a tensor between processes, for one, works on a GPU and fails for our choice of allocator."""
    text = str(error).partition("\n")[0]
    if isinstance(error, RuntimeError) and text.startswith("cudaMallocAsync does not"):
        core.log_unchecked(text.partition(".")[0], fact("allocator.replaced"), fact("allocator.avoid"))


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
    failures.explainers += [explain_mixed_devices, explain_allocator]
