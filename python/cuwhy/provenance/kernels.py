"""Finds the tensors in a kernel's fault, for src/report/wording/tensors.cpp to name. The launching thread
waits, so its variables are alive.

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
import string
import sys
from types import FrameType
from typing import Any, Dict

from torch import Tensor

from cuwhy.boot import failures
from cuwhy.compat.dynamo import untraced
from cuwhy.compat.tensors import without_torch_function
from cuwhy.native import core
from cuwhy.native.facts import encode
from cuwhy.ops import memory
from cuwhy.provenance import compiled, containers, names, origins

Finding = Dict[str, Any]

# As in src/virtual_gpu/checks/placement.cpp.
NULL_PAGES = 1 << 22
MOST_REPLIES = 256
# An answer serves the repeats that the report will merge, whatever these are.
VARYING_KEYS = ("access", "threads", "memory", "causes")

# A repeat gets the first one's answer, and the core reads an answer after we have returned.
_replies: collections.OrderedDict[str, Any] = collections.OrderedDict()


class Scene:
    """The tensors that exist, those with a name on the user's line first."""

    def __init__(self, frame: FrameType | None) -> None:
        self.frame = frame
        self._named = list(names.variables(names.users_frame(frame)))

    def find(self, belongs: Any) -> tuple[str | None, Tensor] | None:
        for name, tensor in self._named:
            if belongs(tensor):
                return name, tensor
        unnamed = [item for item in gc.get_objects() if containers.is_plain(item) and belongs(item)]
        return (None, max(unnamed, key=Tensor.numel)) if unnamed else None


def facts_of(name: str | None, tensor: Tensor) -> dict[str, Any]:
    return {
        "name": name or "",
        "kind": memory.describe(tensor),
        "strides": tensor.stride(),
        "element_size": tensor.element_size(),
        "elements": tensor.numel(),
        "start": tensor.storage_offset() * tensor.element_size(),
        "span": memory.span(tensor),
        "is_contiguous": tensor.is_contiguous(),
    }


def empty_tensor(innermost: FrameType | None) -> dict[str, Any]:
    """PyTorch gives one no memory. It counts if the launching line names it."""
    frame = names.users_frame(innermost)
    values = {**frame.f_globals, **frame.f_locals} if frame else {}
    for name in names.words_on_line(frame) if frame else ():
        tensor = values.get(name)
        if isinstance(tensor, Tensor) and tensor.is_cuda and not tensor.numel():
            return {"empty": facts_of(name, tensor)}
    return {}


def accessed_tensor(access: dict[str, Any], scene: Scene) -> dict[str, Any]:
    address = int(access["address"])
    if "offset" in access:
        start = (address - int(access["offset"])) % (1 << 64)
        found = scene.find(lambda tensor: tensor.numel() > 0 and names.storage_address(tensor) == start)
        return {} if found is None else {"accessed": facts_of(*found)}
    if address < NULL_PAGES:
        return empty_tensor(scene.frame)
    found = scene.find(
        lambda tensor: not tensor.is_cuda and 0 <= address - tensor.data_ptr() < memory.span(tensor)
    )
    return {} if found is None else {"on_cpu": facts_of(*found)}


def loaded_value(
    evidence: dict[str, Any], is_label: bool, is_in_graph: bool, scene: Scene
) -> dict[str, Any] | None:
    address, size = int(evidence["address"]), int(evidence["type"].lstrip(string.ascii_lowercase)) // 8
    found = scene.find(
        lambda tensor: tensor.element_size() == size and names.position_in(tensor, address) is not None
    )
    if found is None:
        return None
    name, tensor = found
    position = names.position_in(tensor, address) or ()
    loaded: dict[str, Any] = {"name": name or "", "index": position}
    values = memory.peek(tensor)
    if is_in_graph and (values is None or str(values[position].item()) != evidence["value"]):
        return None
    if values is not None:
        origin = origins.trace(tensor, values, position, is_label)
        loaded.update(origin=origin.evidence(), notes=origin.notes, trail=origin.trail)
    return loaded


def answer_for(finding: Finding, frame: FrameType | None) -> dict[str, Any]:
    scene = Scene(frame)
    answer: dict[str, Any] = {"loaded": []}
    # A graph has run to its end by now, and its temporaries share their memory with other tensors.
    is_in_graph = finding["is_in_graph"]
    is_global = finding.get("access", {}).get("space") == "global"
    if is_global and finding["code"] != "use-after-free" and not is_in_graph:
        answer.update(accessed_tensor(finding["access"], scene))
    for cause_number, cause in enumerate(finding["causes"]):
        for number, evidence in enumerate(cause.get("evidence", [])):
            is_label = cause["id"] == "label-out-of-range"
            loaded = loaded_value(evidence, is_label, is_in_graph, scene) if "address" in evidence else None
            if loaded is not None:
                answer["loaded"].append({"cause": cause_number, "evidence": number, **loaded})
    answer["source"] = compiled.sources.get(finding.get("kernel", ""), [])
    module = None if is_in_graph else names.module_path(frame)
    return answer if module is None else {**answer, "module": module}


def identity_of(finding: Finding) -> str:
    steady = {name: value for name, value in finding.items() if name not in VARYING_KEYS}
    causes = [cause.get("message") for cause in finding.get("causes", [])]
    return json.dumps([steady, causes, os.environ.get(failures.TEST_VARIABLE)])


@core.Annotator
@untraced
def annotate(request: bytes, thread: int) -> int | None:
    finding = json.loads(request)
    key = str(thread) if finding is None else identity_of(finding)
    # Whatever goes wrong here, the fault itself must still be reported.
    with contextlib.suppress(Exception), without_torch_function():
        if finding is None or key not in _replies:
            frame = sys._current_frames().get(thread)
            answer = (
                {"module": names.module_path(frame) or ""} if finding is None else answer_for(finding, frame)
            )
            _replies[key] = ctypes.create_string_buffer(encode(answer))
            if len(_replies) > MOST_REPLIES:
                _replies.popitem(last=False)
        return ctypes.addressof(_replies[key])
    return None


def install() -> None:
    core.set_annotator(annotate)
    atexit.register(core.set_annotator, core.Annotator(0))
