"""What a bad number means to the program: a token, a folder, and where the size that it passes was set."""

from __future__ import annotations

import contextlib
import gc
import os
import re
import sys
import weakref
from typing import Any, List, Tuple

import torch

from cuwhy.native.facts import Fact, fact
from cuwhy.provenance import names

# Notes, and help.
Meaning = Tuple[List[Fact], List[Fact]]
OUTPUT_LAYERS = (torch.nn.Linear, torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d)
TABLES = (torch.nn.Embedding, torch.nn.EmbeddingBag)

_made_at: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def on_parameter(module: torch.nn.Module, name: str, _: Any) -> None:
    # A subclass may have no hash.
    with contextlib.suppress(TypeError):
        if name == "weight" and isinstance(module, OUTPUT_LAYERS + TABLES) and module not in _made_at:
            frame = names.users_frame(sys._getframe())
            _made_at[module] = (
                f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else ""
            )


def install() -> None:
    register = getattr(torch.nn.modules.module, "register_module_parameter_registration_hook", None)
    if register is not None:
        register(on_parameter)


def table_size(rows: int) -> list[Fact]:
    running = names.running_modules(sys._getframe())[:1]
    places = [
        _made_at.get(each) for each in running if isinstance(each, TABLES) and each.num_embeddings == rows
    ]
    return [fact("table.made-at", rows=rows, place=place) for place in places if place]


def holds_positions() -> bool:
    """By the name of the running embedding."""
    module = names.module_path(sys._getframe())
    return module is not None and bool(re.search(r"(pos\w*|wpe)$", module["path"].rpartition(".")[2]))


def class_count(classes: int) -> list[Fact]:
    places = {
        place
        for module, place in _made_at.items()
        if classes in (getattr(module, "out_features", None), getattr(module, "out_channels", None))
    }
    return [
        fact("classes.made-at", classes=classes, place=place)
        for place in places
        if place and len(places) == 1
    ]


def token(id_: int, rows: int, is_named_as_tokens: bool) -> Meaning:
    """A model has other tables too, which are mostly much smaller than its vocabulary."""
    base = getattr(sys.modules.get("transformers.tokenization_utils_base"), "PreTrainedTokenizerBase", None)
    tokenizers = [each for each in gc.get_objects() if issubclass(type(each), base)] if base else []
    knowing = [
        each
        for each in tokenizers
        if rows <= id_ < len(each) and (is_named_as_tokens or len(each) < 1.5 * rows)
    ]
    if len({each.convert_ids_to_tokens(id_) for each in knowing}) != 1:
        return [], []
    text, size = knowing[0].convert_ids_to_tokens(id_), len(knowing[0])
    if id_ in knowing[0].get_added_vocab().values():
        return [fact("token.added", id=id_, token=text, size=size)], [fact("advice.resize-embeddings")]
    return [fact("token.ordinary", id=id_, token=text, size=size)], [fact("advice.matching-tokenizer")]


def folder(dataset: Any, index: int, label: int, classes: int) -> Meaning:
    """For torchvision's ImageFolder, and others like it."""
    folders = getattr(dataset, "classes", ())
    if (
        not hasattr(dataset, "class_to_idx")
        or not 0 <= label < len(folders)
        or dataset.samples[index][1] != label
    ):
        return [], []
    stray = [(number, name) for number, name in enumerate(folders) if name.startswith((".", "__"))]
    notes = [
        fact("class.folder", label=number, folder=name)
        for number, name in dict([(label, folders[label]), *stray]).items()
    ]
    if stray and len(folders) - len(stray) <= classes:
        return notes, [fact("advice.remove-folder", folder=name) for _, name in stray]
    return notes, [fact("advice.one-output-per-folder", count=len(folders))]
