"""Which folder of src/ may include which."""

import re

BASE = {"support", "finding"}
MAY_INCLUDE = {
    "support": set(),
    "finding": {"support"},
    "session": BASE,
    "binary": BASE,
    "knowledge": BASE,
    "ring": {"support"},
    # On both sides: a process words its facts as it logs them.
    "wording": BASE,
    # In the user's process.
    "process": set(),
    "ptx": BASE,
    "memory": BASE,
    "engine": BASE | {"ptx", "memory"},
    "cause": BASE | {"ptx", "memory", "engine"},
    "checks": BASE | {"ptx", "memory", "engine", "cause"},
    "bundle": BASE | {"session", "memory", "engine", "checks"},
    "python_frames": BASE | {"session", "memory"},
    "device": BASE
    | {"session", "binary", "ptx", "memory", "engine", "checks", "bundle", "python_frames", "wording"},
    "blas": BASE | {"session", "memory", "engine", "checks", "device"},
    "shims": BASE
    | {
        "session",
        "binary",
        "memory",
        "blas",
        "engine",
        "checks",
        "bundle",
        "python_frames",
        "device",
        "wording",
    },
    # It takes only declarations and limits from these, and knows nothing of the engine.
    "recorder": BASE | {"session", "ring", "binary", "ptx", "python_frames", "memory", "bundle", "shims"},
    "exercises": {"support", "recorder"},
    # In the cuwhy process.
    "report": BASE | {"session", "wording"},
    "recording": BASE | {"session", "ring", "bundle", "knowledge"},
    "doctor": BASE | {"binary", "knowledge", "report"},
    "data": BASE | {"knowledge", "report", "wording"},
    "triage": BASE | {"knowledge", "report"},
    "cli": BASE
    | {
        "session",
        "process",
        "bundle",
        "ring",
        "recording",
        "report",
        "doctor",
        "data",
        "knowledge",
        "triage",
    },
}


def folder_of(path):
    """Of a path below src/, without its group."""
    first, second = path.split("/")[:2]
    return second if first in ("core", "virtual_gpu", "preload", "inspect") or second == "wording" else first


def test_folders_include_only_what_they_may(root):
    sources = [path for path in (root / "src").rglob("*") if path.suffix in (".h", ".cpp", ".inc")]
    folders = {path: folder_of(str(path.relative_to(root / "src"))) for path in sources}
    assert set(folders.values()) == set(MAY_INCLUDE)
    forbidden = [
        f"{path.relative_to(root)} includes {included}/"
        for path, folder in folders.items()
        for included in map(folder_of, re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE))
        if included != folder and included not in MAY_INCLUDE[folder]
    ]
    assert forbidden == []
