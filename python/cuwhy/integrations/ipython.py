"""Shows each finding below the cell that caused it, since a kernel's own report comes only when it ends."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import subprocess
import sys
from typing import Any

from cuwhy.boot import failures
from cuwhy.boot.hooks import PACKAGE
from cuwhy.compat import libraries

# The last two steps are left to the system, because lib/cuwhy may have been reached through a link.
PROGRAM = os.path.join(os.path.dirname(os.path.dirname(PACKAGE)), "../../bin/cuwhy")


def name_cells(text: str, numbers: dict[str, int]) -> str:
    """A cell's code has the name of a file that does not exist."""
    for path, number in numbers.items():
        name = os.path.basename(path)
        if name not in text:
            continue
        place = r"[^\s`]*" + re.escape(name) + r":(\d+)(?::\d+)?"
        for found in re.finditer(rf"^ *--> {place}\n(?! +\|)", text, re.MULTILINE):
            source = linecache.getline(path, int(found.group(1))).strip()
            source = subprocess.check_output([PROGRAM, "__mask-source"], input=source, encoding="utf-8")
            text = text.replace(found.group(), f"{found.group()}      {source}\n")
        text = re.sub(place, rf"Cell In[{number}], line \1", text)
    return text


def show_findings(shell: Any) -> None:
    # The device has recorded the fault, and the next cell is not to blame.
    with contextlib.suppress(RuntimeError):
        failures.collect_faults()
    command = [PROGRAM, "__show-new", str(os.getpid())]
    text = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace").stdout
    if text:
        sys.stderr.write(name_cells(text, libraries.cell_numbers(shell)))
        sys.stderr.flush()


def install() -> None:
    if not os.environ.get("CUWHY_SESSION"):
        return
    shell_class = sys.modules["IPython.core.interactiveshell"].InteractiveShell
    init_events = shell_class.init_events

    def init_our_events(shell: Any) -> None:
        init_events(shell)
        shell.events.register("post_run_cell", lambda result=None: show_findings(shell))

    shell_class.init_events = init_our_events
