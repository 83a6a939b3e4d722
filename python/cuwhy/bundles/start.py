"""What `cuwhy replay` runs in the Python that it was given, which may have no PyTorch."""

from __future__ import annotations

import importlib
import sys

from cuwhy.native import journal


def refuse(reason: str) -> None:
    journal.append({"unchecked": {"name": "the bundle", "reason": reason}})


def main() -> None:
    try:
        importlib.import_module("torch.nn")
    except Exception as error:
        refuse(
            "an operator's bundle needs a Python with PyTorch, which --python names; "
            f"`{sys.executable}` cannot import it: {error}"
        )
        return
    from cuwhy.bundles import replaying

    try:
        importlib.import_module(sys.argv[2]).replay(sys.argv[1])
    except replaying.RefusedError as error:
        refuse(str(error))
    except Exception as error:
        reason = str(error).partition("\n")[0][:200]
        refuse(f"its arguments are malformed, or do not suit this PyTorch: {type(error).__name__}: {reason}")
