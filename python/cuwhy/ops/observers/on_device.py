"""Has the GPU test a requirement, ahead of its operator. The host never waits for the answer."""

from __future__ import annotations

import json
import struct
from typing import Any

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
LAYOUTS = {True: struct.Struct("3Q3q16Q"), False: struct.Struct("3Q2dq16Q")}
UNUSED = (0,) * MOST_DIMENSIONS
NO_BOUNDS = Bounds(0, 0)
NO_INTEGER = 1 - 2**63

_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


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


def start_kernel(values: Tensor, bounds: Bounds, mask: Tensor | None, description: bytes) -> int:
    if values.is_contiguous() or values.dim() > MOST_DIMENSIONS:
        values = values.contiguous()
        layout: Any = (1, *UNUSED, values.element_size(), *UNUSED[1:])
    else:
        rest, size = UNUSED[values.dim() :], values.element_size()
        strides = (stride * size for stride in reversed(values.stride()))
        layout = (values.dim(), *reversed(values.shape), *rest, *strides, *rest)
    device = values.get_device()
    packed = LAYOUTS[values.dtype in INTEGERS].pack(
        values.data_ptr(),
        0 if mask is None else mask.data_ptr(),
        values.numel(),
        bounds.low,
        bounds.high,
        (bounds.low if bounds.low <= bounds.high else NO_INTEGER)
        if bounds.ignored is None
        else bounds.ignored,
        TYPES[values.dtype],
        *layout,
        device,
        cuda.current_stream(device),
    )
    ticket = recorder.test_rule(packed, description)
    if ticket == 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return recorder.test_rule(packed, description)
    return ticket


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
