"""Python runs this at start-up: PYTHONPATH or src/preload/process/python_boot.c puts its folder first.

Any interpreter that the program starts gets here, so the syntax is also Python 2's.
"""

import os
import sys


def start_cuwhy(package):
    # type: (str) -> None
    from importlib.machinery import ModuleSpec

    module = type(sys)("cuwhy")
    module.__spec__ = ModuleSpec("cuwhy", None, is_package=True)
    module.__path__ = module.__spec__.submodule_search_locations = [package]
    sys.modules["cuwhy"] = module
    writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        from cuwhy.boot import hooks
    finally:
        sys.dont_write_bytecode = writes_no_bytecode
    hooks.install()


def hand_over():
    # type: () -> None
    """Runs the sitecustomize that this one hides."""
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


boot = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != boot]
in_session = "CUWHY_SESSION" in os.environ or os.environ.get("CUWHY_RECORDING")
if sys.version_info >= (3, 7) and in_session and "cuwhy" not in sys.modules:  # noqa: UP036
    start_cuwhy(os.path.join(os.path.dirname(boot), "cuwhy"))
hand_over()
