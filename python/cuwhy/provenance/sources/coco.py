"""From a class number back to an object's annotation in a COCO file that the program has read."""

from __future__ import annotations

import collections
import functools
import json
import os
from typing import Any, NamedTuple

from cuwhy.native.facts import Fact, fact

LARGEST_FILE = 512 << 20

_read: collections.deque[str] = collections.deque(maxlen=16)


class Annotation(NamedTuple):
    file: str
    story: Fact
    categories: int


def watch_json() -> None:
    """A data set reads its annotations once, long before it makes a sample."""
    load = json.load

    @functools.wraps(load)
    def noting_load(fp: Any, *args: Any, **kwargs: Any) -> Any:
        loaded = load(fp, *args, **kwargs)
        path = getattr(fp, "name", None)
        if type(loaded) is dict and "annotations" in loaded and isinstance(path, (str, os.PathLike)):
            _read.append(os.path.abspath(path))
        return loaded

    json.load = noting_load


def find_in(coco: dict[str, Any], paths: list[str], labels: list[int], position: int) -> Fact | None:
    images = [i for i in coco["images"] if any(path.endswith(os.sep + i["file_name"]) for path in paths)]
    if len(images) != 1:
        return None
    objects = [each for each in coco["annotations"] if each["image_id"] == images[0]["id"]]
    names = {category["id"]: category.get("name") for category in coco["categories"]}
    # Loaders either number the categories from 0, in the order of their ids, or keep the ids.
    numberings = [{id_: number for number, id_ in enumerate(sorted(names))}, {id_: id_ for id_ in names}]
    wanted = collections.Counter(labels)
    for numbering in numberings:
        classes = [numbering.get(each["category_id"], each["category_id"]) for each in objects]
        # They also drop objects: crowds, and those that a crop has cut off.
        if wanted - collections.Counter(classes):
            continue
        label = labels[position]
        found = objects[position if classes == labels else classes.index(label)]
        category = found["category_id"]
        story = fact(
            "coco.annotation", id=str(found.get("id")), image=images[0]["file_name"], category=category
        )
        if names.get(category):
            story = fact("coco.named", story=story, name=str(names[category]))
        return (
            story
            if category == label
            else fact("coco.renumbered", story=story, label=label, count=len(names))
        )
    return None


def find(paths: list[str], labels: list[int], position: int) -> Annotation | None:
    """`labels` are those of one sample's objects, and one of `paths` is its image."""
    for file in dict.fromkeys(reversed(_read)):
        try:
            if os.path.getsize(file) > LARGEST_FILE:
                continue
            with open(file, "rb") as stream:
                coco = json.loads(stream.read())
            story = find_in(coco, paths, labels, position)
        except (OSError, ValueError, LookupError, TypeError):
            continue
        if story is not None:
            return Annotation(file, story, len(coco["categories"]))
    return None
