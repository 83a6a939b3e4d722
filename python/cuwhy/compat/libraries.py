"""The private names of Python itself, and of libraries other than PyTorch."""

from __future__ import annotations

import sys
from typing import Any, Callable

from cuwhy.compat import INDUCTOR_SETTINGS
from cuwhy.compat.names import optional, private, replace


def before_child_process(prepare: Callable[[Any], None]) -> None:
    """`prepare` gets each process of `multiprocessing`, in the child, before it runs."""

    def prepared(start: Callable[..., Any]) -> Callable[..., Any]:
        def bootstrap(process: Any, *args: Any, **kwargs: Any) -> Any:
            prepare(process)
            return start(process, *args, **kwargs)

        return bootstrap

    replace("multiprocessing.process:BaseProcess._bootstrap", prepared)


def was_forked_after_cuda_started() -> bool:
    return "torch.cuda" in sys.modules and optional("torch.cuda:_is_in_bad_fork", bool)()


def add_pytest_plugin(module: str) -> None:
    replace("_pytest.config:default_plugins", lambda plugins: (*plugins, module))


def cell_numbers(shell: Any) -> dict[str, int]:
    """By the name of the file that IPython makes up for each cell."""
    return getattr(shell.compile, "_filename_map", {})


def inductor_settings() -> Any:
    return private(INDUCTOR_SETTINGS)
