"""The batches in a bundle. No name in it is ever called or imported."""

from __future__ import annotations

import json
import random
import struct
from typing import Any

import torch
from torch import Tensor

from cuwhy.bundles import replaying
from cuwhy.bundles.datasets import Identity
from cuwhy.bundles.probes import probe_of
from cuwhy.ops.memory import product

MOST_PLACES = 1 << 20


def value_of(structure: Any, tensors: list[Any]) -> Any:
    if not isinstance(structure, dict):
        return structure
    ((kind, content),) = structure.items()
    if kind == "dict":
        return {key: value_of(item, tensors) for key, item in content}
    if kind in ("list", "tuple"):
        return (list if kind == "list" else tuple)(value_of(item, tensors) for item in content)
    return tensors[content] if kind == "tensor" else float(content)


class SavedBatch:
    def __init__(self, entry: dict[str, Any], data_path: str) -> None:
        self._entry = entry
        self._data_path = data_path
        self.step: int = entry["step"]
        self.dataset: str = entry["dataset"]
        self.samples: list[Any] | None = entry["samples"]
        self.files: list[str] = entry["files"]
        self.collator: str | None = entry.get("collator")
        self.collator_sorts = bool(entry.get("collator_sorts"))
        self.identity = Identity(**entry["identity"]) if entry.get("identity") else None
        self.probes: dict[int, int] = dict(entry.get("probes", ()))
        self.places = range(*entry["places"])[:MOST_PLACES] if "places" in entry else None

    def _tensor(self, saved: dict[str, Any]) -> Tensor | None:
        piece, data = saved.get("contents"), self._entry["data"]
        if piece is None or piece["offset"] + piece["size"] > data["size"]:
            return None
        contents = {"offset": data["offset"] + piece["offset"], "size": piece["size"]}
        flat = {"dtype": saved["dtype"], "shape": [product(saved["shape"])], "strides": [1], "device": "cpu"}
        with open(self._data_path, "rb") as file:
            return (
                replaying.Decoder(file).value({"tensor": {**flat, "contents": contents}}).view(saved["shape"])
            )

    def tensors(self) -> list[tuple[list[Any], Tensor | None]]:
        """Each with its path in the batch. One that was too large to save is None."""
        return [(saved["path"], self._tensor(saved)) for saved in self._entry["tensors"]]

    def tensors_as_loaded(self) -> list[tuple[list[Any], Tensor | None]]:
        """One that the program had changed is None too, or it would be changed twice."""
        tensors = self.tensors()
        for number, (path, tensor) in enumerate(tensors):
            if tensor is not None and number in self.probes and self.probes[number] != probe_of(tensor):
                tensors[number] = path, None
        return tensors

    def has_structure(self) -> bool:
        return "structure" in self._entry

    def build(self, tensors: list[Any]) -> Any:
        return value_of(self._entry["structure"], tensors)

    def numbers(self) -> list[tuple[list[Any], Any]]:
        """Of a batch without a structure: its plain parts that hold nothing else, with their paths."""
        return [(each["path"], value_of(each["structure"], [])) for each in self._entry.get("numbers", ())]

    def outline(self) -> Any:
        """Its saved tensors and lists of texts in plain containers, without the program's own classes."""
        root: dict[Any, Any] = {}
        whole = self.build([None] * len(self._entry["tensors"])) if self.has_structure() else None
        if isinstance(whole, dict):
            root["batch"] = {key: item for key, item in whole.items() if is_texts(item)}
        for path, tensor in self.tensors():
            *outer, last = ["batch", *(key["attribute"] if isinstance(key, dict) else key for key in path)]
            container = root
            for key in outer:
                container = container.setdefault(key, {})
            container[last] = tensor
        return root.get("batch")

    def restore_generators(self) -> list[str]:
        """Returns the names of those whose state does not suit this version."""
        refused = []
        for name, state in self._entry["generators"].items():
            try:
                self._restore(name, state)
            except Exception:
                refused.append(name)
        return refused

    def _restore(self, name: str, state: dict[str, Any]) -> None:
        if name == "torch":
            torch.set_rng_state(self._tensor(state))
        elif name == "cuda":
            torch.cuda.init()
            torch.cuda.set_rng_state(self._tensor(state))
        elif name == "python":
            random.setstate((state["version"], words_of(state), state["gauss"]))
        elif name == "numpy":
            import numpy

            gauss, words = state["gauss"], numpy.array(words_of(state), dtype=numpy.uint32)
            numpy.random.set_state(("MT19937", words, state["position"], gauss is not None, gauss or 0.0))


def is_texts(item: Any) -> bool:
    return isinstance(item, (list, tuple)) and set(map(type, item)) == {str}


def words_of(state: dict[str, Any]) -> tuple[int, ...]:
    return tuple(word for (word,) in struct.iter_unpack("<I", bytes.fromhex(state["words"])))


def name_of(path: list[Any]) -> str:
    return "batch" + "".join(
        f".{key['attribute']}" if isinstance(key, dict) else f"[{key!r}]" for key in path
    )


def read(stem: str) -> tuple[dict[str, Any], list[SavedBatch]]:
    with open(stem + ".json", encoding="utf-8-sig") as file:
        manifest = json.load(file)
    return manifest, [SavedBatch(entry, stem + ".data") for entry in manifest["batches"]]
