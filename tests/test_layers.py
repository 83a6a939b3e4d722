"""Which folder of src/ may include which."""

import re

BASE = {"support", "finding"}
MAY_INCLUDE = {
    "support": set(),
    "finding": {"support"},
    # In the user's process.
    "session": BASE,
    "process": set(),
    "binary": BASE,
    "ptx": BASE,
    "memory": BASE,
    "engine": BASE | {"ptx", "memory"},
    "cause": BASE | {"ptx", "memory", "engine"},
    "checks": BASE | {"ptx", "memory", "engine", "cause"},
    "bundle": BASE | {"session", "memory", "engine", "checks"},
    "python": BASE | {"session", "memory"},
    "device": BASE | {"session", "binary", "ptx", "memory", "engine", "checks", "bundle", "python"},
    "blas": BASE | {"session", "memory", "engine", "checks", "device"},
    "shims": BASE | {"session", "binary", "memory", "blas", "engine", "checks", "bundle", "python", "device"},
    # It takes only declarations and limits from these, and knows nothing of the engine.
    "recorder": BASE | {"session", "binary", "ptx", "python", "memory", "bundle", "shims"},
    # In the cuwhy process.
    "report": BASE | {"session"},
    "knowledge": BASE,
    "doctor": BASE | {"binary", "knowledge", "report"},
    "data": BASE | {"knowledge", "report"},
    "triage": BASE | {"knowledge", "report"},
    "cli": BASE | {"session", "process", "bundle", "recorder", "report", "doctor", "data", "knowledge", "triage"},
}


def test_folders_include_only_what_they_may(root):
    sources = [path for path in (root / "src").rglob("*") if path.suffix in (".h", ".cpp", ".inc")]
    folders = {path: path.relative_to(root / "src").parts[0] for path in sources}
    assert set(folders.values()) <= set(MAY_INCLUDE)
    forbidden = [
        f"{path.relative_to(root)} includes {included}/"
        for path, folder in folders.items()
        for included in re.findall(r'^#include "([^/"]+)/', path.read_text(), re.MULTILINE)
        if included != folder and included not in MAY_INCLUDE[folder]
    ]
    assert forbidden == []
