"""Puts a kernel's fault in terms of tensors. The launching thread waits, so its variables are alive.

Nothing here may call CUDA: that would take the error away from the program.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import ctypes
import gc
import json
import os
import re
import string
import sys
from types import FrameType
from typing import Any, Dict

import torch
from torch import Tensor

from cuwhy.boot import failures
from cuwhy.compat.dynamo import untraced
from cuwhy.native import core
from cuwhy.ops import memory
from cuwhy.provenance import containers, names, samples

Finding = Dict[str, Any]

ALLOCATION = re.compile(r"a (device|pinned host) allocation of [\d.]+ \w+")
MOST_REPLIES = 256
# An answer takes the place of the whole finding, so it serves only repeats that the report will merge.
VARYING_KEYS = ("access", "threads", "memory", "causes")

# A repeat gets the first one's answer, and the core reads an answer after we have returned.
_replies: collections.OrderedDict[str, Any] = collections.OrderedDict()


class Scene:
    """The tensors that exist, those with a name on the user's line first."""

    def __init__(self, frame: FrameType | None) -> None:
        self.frame = frame
        self._named = list(names.variables(frame))

    def find(self, belongs: Any) -> tuple[str | None, Tensor] | None:
        for name, tensor in self._named:
            if belongs(tensor):
                return name, tensor
        unnamed = [item for item in gc.get_objects() if containers.is_plain(item) and belongs(item)]
        return (None, max(unnamed, key=Tensor.numel)) if unnamed else None


def title(name: str | None, tensor: Tensor) -> str:
    kind = memory.describe(tensor)
    return f"`{name}`, {kind}" if name else f"a{'n' * kind.startswith('int')} {kind} tensor"


def add_layout_cause(finding: Finding, fact: str, remedy: str, leads: bool) -> None:
    causes = finding.setdefault("causes", [])
    if leads:
        for cause in causes:
            cause["confidence"] = "possible"
    cause = {"id": "bad-layout", "confidence": "likely" if leads else "possible", "message": fact}
    causes.insert(0 if leads else 1, cause)
    advice = finding.setdefault("help", [])
    advice.insert(0 if leads else len(advice), remedy)


def indexes_its_elements(finding: Finding, tensor: Tensor) -> bool:
    """Then an access that is wider than one element is a vector of them."""
    counted = f"in a buffer of {memory.span(tensor) // tensor.element_size()} elements"
    return any(counted in cause["message"] for cause in finding.get("causes", []))


def explain_layout(finding: Finding, name: str | None, tensor: Tensor) -> None:
    access = finding["access"]
    size, offset = int(access["size"]), int(access["offset"])
    start = tensor.storage_offset() * tensor.element_size()
    is_past_end = finding["code"] == "out-of-bounds" and offset > 0
    subject = f"{title(name, tensor)}{',' * bool(name)}"
    if finding["code"] == "misaligned" and start % size:
        finding.setdefault("notes", []).append(
            f"this tensor is a view that starts {start} bytes into its storage"
        )
    elif is_past_end and not tensor.is_contiguous():
        if offset < start + tensor.numel() * tensor.element_size():
            fact = f"has strides {list(tensor.stride())}, but the kernel seems to take it for contiguous"
            add_layout_cause(finding, f"{subject} {fact}", "pass `tensor.contiguous()`", leads=True)
    elif is_past_end and tensor.element_size() < size <= 8 and offset < start + tensor.numel() * size:
        fact = f"has {tensor.element_size()}-byte elements, but the kernel's access has {size} bytes"
        is_whole = offset % size == 0 and offset >= start + memory.span(tensor)
        if is_whole and not indexes_its_elements(finding, tensor):
            # A packed type such as half2 is wider than an element too, so a suspect value stays first.
            first = (finding.get("causes") or [{}])[0]
            has_suspect = "evidence" in first and first["confidence"] != "possible"
            remedy = "check the type that the kernel expects of this tensor"
            add_layout_cause(finding, f"{subject} {fact}", remedy, leads=not has_suspect)


def name_accessed_tensor(finding: Finding, scene: Scene) -> None:
    access = finding["access"]
    address = int(access["address"])
    if "offset" in access:
        start = (address - int(access["offset"])) % (1 << 64)
        found = scene.find(lambda tensor: tensor.numel() > 0 and names.storage_address(tensor) == start)
        if found is None or finding["code"] == "use-after-free":
            return
        text = title(*found)
        finding["message"] = ALLOCATION.sub(lambda _: text, finding["message"])
        finding["memory"] = ALLOCATION.sub(lambda match: f"{text}, in {match.group()}", finding["memory"])
        # PyTorch's own kernels know of strides and types.
        if not finding.get("operator", "").startswith("aten::"):
            explain_layout(finding, *found)
        return
    found = scene.find(
        lambda tensor: not tensor.is_cuda and 0 <= address - tensor.data_ptr() < memory.span(tensor)
    )
    if found is not None:
        message = f"{title(*found)}{',' * bool(found[0])} is on the CPU"
        evidence = [{"tensor": found[0] or memory.describe(found[1]), "value": "cpu"}]
        finding["causes"] = [
            {"id": "wrong-device", "confidence": "proved", "message": message, "evidence": evidence}
        ]


def name_loaded_value(
    finding: Finding, cause: dict[str, Any], evidence: dict[str, Any], scene: Scene
) -> None:
    address, size = int(evidence["address"]), int(evidence["type"].lstrip(string.ascii_lowercase)) // 8
    found = scene.find(
        lambda tensor: tensor.element_size() == size and names.position_in(tensor, address) is not None
    )
    if found is None:
        return
    name, tensor = found
    position = names.position_in(tensor, address) or ()
    before = f"{evidence.get('tensor')}{evidence.get('index', '')}"
    evidence.update(tensor=name or evidence.get("tensor", ""), index=list(position))
    # The kernel's arithmetic names the value too.
    for each in finding["causes"]:
        if each is cause or each["id"] == "kernel-bug":
            each["message"] = each["message"].replace(
                before, f"{evidence['tensor']}{evidence['index'] or ''}"
            )
    values = memory.peek(tensor)
    origin = None if values is None else samples.trace(values, position, cause["id"] == "label-out-of-range")
    if origin is not None:
        evidence.update(sample=origin.sample, files=origin.files)
        finding.setdefault("notes", []).extend(origin.notes)


def describe(finding: Finding, frame: FrameType | None) -> Finding:
    scene = Scene(frame)
    if finding.get("access", {}).get("space") == "global":
        name_accessed_tensor(finding, scene)
    for cause in finding.get("causes", []):
        for evidence in cause.get("evidence", []):
            if "address" in evidence:
                name_loaded_value(finding, cause, evidence, scene)
    module = names.module_path(frame)
    if module is not None:
        finding.setdefault("notes", []).insert(0, f"the kernel was launched by {module}")
    return finding


def identity_of(finding: Finding) -> str:
    steady = {name: value for name, value in finding.items() if name not in VARYING_KEYS}
    causes = [cause.get("message") for cause in finding.get("causes", [])]
    return json.dumps([steady, causes, os.environ.get(failures.TEST_VARIABLE)])


@core.Annotator
@untraced
def annotate(request: bytes, thread: int) -> int | None:
    finding = json.loads(request)
    key = identity_of(finding)
    # Whatever goes wrong here, the fault itself must still be reported.
    with contextlib.suppress(Exception), getattr(torch._C, "DisableTorchFunction", contextlib.nullcontext)():
        if key not in _replies:
            described = describe(finding, sys._current_frames().get(thread))
            _replies[key] = ctypes.create_string_buffer(core.encode(described))
            if len(_replies) > MOST_REPLIES:
                _replies.popitem(last=False)
        return ctypes.addressof(_replies[key])
    return None


def install() -> None:
    core.set_annotator(annotate)
    atexit.register(core.set_annotator, core.Annotator(0))
