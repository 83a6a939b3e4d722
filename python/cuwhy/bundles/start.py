"""What `cuwhy replay` runs in the Python that it was given, which may have no PyTorch."""

from __future__ import annotations

import importlib
import sys

from cuwhy.native import journal
from cuwhy.native.facts import Fact, error_text, fact


def refuse(reason: Fact) -> None:
    journal.append_unchecked(fact("bundle"), reason)


def main() -> None:
    try:
        importlib.import_module("torch.nn")
    except Exception as error:
        refuse(fact("bundle.needs-pytorch", python=sys.executable, error=str(error)))
        return
    from cuwhy.bundles.saving import RefusedError

    try:
        importlib.import_module(sys.argv[2]).replay(sys.argv[1])
    except RefusedError as error:
        refuse(error.args[0])
    except Exception as error:
        refuse(fact("bundle.malformed", error=error_text(error)))
