"""Tells `cuwhy doctor` what is installed for this interpreter, from metadata alone: no package is imported.

The build embeds this file and runs it with `-c`. It prints records of a kind and two values, each field ended
by a NUL, between two marks, since the environment's start-up code may print too.
"""

import sys

# The current folder could stand in for the modules below, and for torch.
sys.path[:] = filter(None, sys.path)

import importlib.machinery  # noqa: E402
import os  # noqa: E402
import re  # noqa: E402
from typing import Dict, Iterator, List, NamedTuple, Tuple  # noqa: E402

Record = Tuple[str, str, str]
MARK = "\0cuwhy-survey\0"


class Distribution(NamedTuple):
    name: str
    version: str
    folder: str
    metadata: str


def read(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def first(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE)
    return found.group(1) if found else ""


def distributions(root: str) -> Iterator[Distribution]:
    for name in sorted(os.listdir(root)):
        if name.endswith((".dist-info", ".egg-info")) or name == "EGG-INFO":
            folder = os.path.join(root, name)
            text = read(folder, "METADATA") or read(folder, "PKG-INFO") or read(folder)
            headers = text.partition("\n\n")[0]
            key = re.sub(r"[-_.]+", "-", first(r"^Name: *(\S+)", headers)).lower()
            if key:
                yield Distribution(key, first(r"^Version: *(\S+)", headers), folder, headers)


def editable_places(installed: List[Distribution]) -> Iterator[Record]:
    """Editable installs that an import hook serves, and that are therefore not on the path."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            for package, place in getattr(module, "MAPPING", {}).items():
                yield "editable", package, place
    for distribution in installed:
        origin = read(distribution.folder, "direct_url.json")
        url = first(r'"url": *"file://([^"]+)"', origin)
        if url and re.search(r'"editable": *true', origin):
            from urllib.parse import unquote

            yield "project", unquote(url), ""


def torch_build(roots: List[str]) -> Iterator[Record]:
    import importlib.util

    spec = importlib.util.find_spec("torch")
    folder = os.path.dirname(spec.origin) if spec and spec.origin else ""
    text = read(folder, "version.py") if folder else ""
    if not text:
        return
    value = r"^{}\b[^=\n]*= *['\"]([^'\"]+)"
    yield "torch", folder, first(value.format("__version__"), text)
    yield "torch-cuda", first(value.format("cuda"), text), first(value.format("hip"), text)
    for other in (os.path.join(root, "torch") for root in roots):
        version = first(value.format("__version__"), read(other, "version.py"))
        if version and not os.path.samefile(other, folder):
            yield "hidden-torch", other, version


def torch_wanted_by(distribution: Distribution) -> str:
    """The version that a build is for: from a tag such as +pt21cu121 or +torch2.4, else from an exact pin."""
    tag = re.search(r"\+.*?(?:pt|torch)(\d)\.?(\d+)", distribution.version)
    if tag and not distribution.version.endswith("+cpu"):
        major, minor = tag.groups()
        # In pt210, the 0 may be a patch number or belong to the minor one.
        return f"{major}.{minor}" + (
            f" | {major}.{minor[:-1]}" if len(minor) > 1 and "." not in tag.group() else ""
        )
    return first(r"^Requires-Dist: *torch *\(?==(\d+(?:\.\d+)*)[^;\n]*$", distribution.metadata)


def overwritten_libraries(installed: List[Distribution]) -> Iterator[Record]:
    """NVIDIA's wheels for two CUDA versions put their libraries at the same path, and pip allows it."""
    owners: Dict[str, str] = {}
    for distribution in installed:
        if not distribution.name.startswith("nvidia-"):
            continue
        label = f"{distribution.name} {distribution.version}"
        for file in re.findall(r"^([^,\n]+\.so[.\d]*),", read(distribution.folder, "RECORD"), re.MULTILINE):
            path = os.path.join(os.path.dirname(distribution.folder), file)
            if owners.setdefault(path, label) != label:
                yield "overwritten", path, f"{owners[path]} and {label}"
                break


def survey() -> Iterator[Record]:
    yield "python", sys.executable, "{}.{}.{}".format(*sys.version_info)
    for suffix in importlib.machinery.EXTENSION_SUFFIXES:
        yield "suffix", suffix, ""
    standard = os.path.dirname(os.__file__)
    roots = [
        root
        for root in map(os.path.abspath, sys.path)
        if os.path.isdir(root) and os.access(root, os.R_OK) and root != standard and "lib-dynload" not in root
    ]
    installed: Dict[str, Distribution] = {}
    for root in roots:
        is_site = os.path.basename(root) in ("site-packages", "dist-packages")
        yield "site" if is_site else "project", root, ""
        for distribution in distributions(root):
            installed.setdefault(distribution.name, distribution)
    for distribution in installed.values():
        yield "package", distribution.name, distribution.version
        wanted = torch_wanted_by(distribution)
        if wanted:
            yield "wants-torch", distribution.name, wanted
    yield from editable_places(list(installed.values()))
    yield from overwritten_libraries(list(installed.values()))
    yield from torch_build(roots)


fields = "".join(field + "\0" for record in survey() for field in record)
sys.stdout.flush()
sys.stdout.buffer.write(os.fsencode(MARK + fields + MARK))
