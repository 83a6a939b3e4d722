"""Has the GPU test a requirement, ahead of its operator. The host never waits for the answer."""

from __future__ import annotations

import json
import struct
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cuwhy.compat import cuda
from cuwhy.native import recorder
from cuwhy.ops.rules.advice import Advice
from cuwhy.ops.rules.requirement import Bounds, Requirement

# As the kernel in src/preload/recorder/own_kernels.ptx numbers them.
INTEGERS = {torch.int64: 0, torch.int32: 1, torch.int16: 2, torch.int8: 3, torch.uint8: 4, torch.bool: 4}
TYPES = {**INTEGERS, torch.float64: 5, torch.float32: 6, torch.float16: 7, torch.bfloat16: 8}
MOST_DIMENSIONS = 6
# As `RuleTest` in src/preload/recorder/rule_tests.h, for integers and for floats.
LAYOUTS = {True: struct.Struct("16xQ3q14Q16x"), False: struct.Struct("16xQ2dq14Q16x")}
UNUSED = (0,) * MOST_DIMENSIONS
NO_BOUNDS = Bounds(0, 0)
NO_INTEGER = 1 - 2**63

_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


class Probe(NamedTuple):
    """A test, but for the address of its values."""

    packed: bytes
    description: bytes
    device: int


def describe(requirement: Requirement, operator: str, **more: Any) -> bytes:
    """All that cuwhy.bundles.broken_rule needs to word a violation, when this process is gone."""
    advice = requirement.advice if type(requirement.advice) is Advice else None
    words = (
        requirement.cause,
        requirement.problem,
        requirement.argument,
        requirement.expected,
        requirement.value,
    )
    return _encode(
        [operator, words, advice, requirement.on_gpu, requirement.code, requirement.tensor.shape, more]
    ).encode()


def probe_of(values: Tensor, bounds: Bounds, description: bytes) -> Probe:
    if values.is_contiguous():
        layout: Any = (1, *UNUSED, values.element_size(), *UNUSED[1:])
    else:
        rest, size = UNUSED[values.dim() :], values.element_size()
        strides = (stride * size for stride in reversed(values.stride()))
        layout = (values.dim(), *reversed(values.shape), *rest, *strides, *rest)
    packed = LAYOUTS[values.dtype in INTEGERS].pack(
        values.numel(),
        bounds.low,
        bounds.high,
        (bounds.low if bounds.low <= bounds.high else NO_INTEGER)
        if bounds.ignored is None
        else bounds.ignored,
        TYPES[values.dtype],
        *layout,
    )
    return Probe(packed, description, values.get_device())


def start_probe(probe: Probe, values: int, mask: int = 0) -> int:
    """Takes addresses, and returns a ticket."""
    stream = cuda.current_stream(probe.device)
    ticket = recorder.test_rule(*probe, stream, values, mask)
    if ticket == 0 and probe.device != torch.cuda.current_device():
        with torch.cuda.device(probe.device):
            return recorder.test_rule(*probe, stream, values, mask)
    return ticket


def start_kernel(values: Tensor, bounds: Bounds, mask: Tensor | None, description: bytes) -> int:
    # The dispatcher resolves a negated view first, but a function is given it as it is.
    values = values.resolve_neg() if hasattr(values, "resolve_neg") else values
    values = values.contiguous() if values.dim() > MOST_DIMENSIONS else values
    return start_probe(
        probe_of(values, bounds, description), values.data_ptr(), 0 if mask is None else mask.data_ptr()
    )


def repeatable_probe(requirement: Requirement, operator: str) -> Probe | None:
    """It serves any tensor with this one's metadata. None if the test needs more than the tensor as it is."""
    values, bounds = requirement.tensor, requirement.offenders
    if not isinstance(bounds, Bounds) or requirement.total is not None or values.dim() > MOST_DIMENSIONS:
        return None
    if values.dtype not in TYPES or not values.numel():
        return None
    return probe_of(values, bounds, describe(requirement, operator, is_float=values.dtype not in INTEGERS))


def start_test(requirement: Requirement, operator: str) -> int:
    """Returns a ticket, or 0 if there is nothing for the GPU to test."""
    total, offenders = requirement.total, requirement.offenders
    values = requirement.tensor if total is None else total.of
    if not values.is_cuda or (offenders is None and total is None):
        judge_on_host(requirement, operator)
        return 0
    if total is not None:
        description = describe(requirement, operator, is_total=True)
        return start_kernel(values.sum() * total.factor, total.bounds, None, description)
    if values.dtype not in TYPES or not values.numel() or not values.data_ptr():
        return 0
    description = describe(requirement, operator, is_float=values.dtype not in INTEGERS)
    if isinstance(offenders, Bounds):
        return start_kernel(values, offenders, None, description)
    mask = offenders(values.detach()) if offenders is not None else None
    return 0 if mask is None else start_kernel(values, NO_BOUNDS, mask.contiguous(), description)


def judge_on_host(requirement: Requirement, operator: str) -> None:
    found = requirement.violation()
    if found is not None:
        judged = (found.position, found.value, found.count, found.help)
        recorder.suspect_rule(describe(found.requirement, operator, judged=judged))
