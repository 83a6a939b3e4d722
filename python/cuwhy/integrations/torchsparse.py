"""Warns of a library's setting that has no effect: the code that it is meant for is given another value."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any, Callable, NamedTuple

from cuwhy.native import core, frames
from cuwhy.native.facts import fact


class Setting(NamedTuple):
    setter: str  # With its module. Its one parameter is the value.
    consumer: str  # The function that the value should reach.
    parameter: str
    name: str


def torchsparse_setting(name: str, parameter: str) -> Setting:
    return Setting(
        f"torchsparse.nn.functional.conv.conv_mode.set_{name}",
        "torchsparse.nn.functional.conv.kmap.build_kmap.build_kernel_map",
        parameter,
        name,
    )


# Both modules of each must be in AFTER_IMPORT.
SETTINGS = [
    torchsparse_setting("kmap_mode", "mode"),
    torchsparse_setting("downsample_mode", "downsample_mode"),
]

# The value that the program has asked for and where, until it is known to be ignored.
_asked: dict[Setting, tuple[Any, list[dict[str, Any]]]] = {}
_watched: set[tuple[Setting, str]] = set()


def note_request(setting: Setting, arguments: dict[str, Any]) -> None:
    _asked[setting] = (next(iter(arguments.values()), None), frames.python_stack(sys._getframe()))


def compare(setting: Setting, arguments: dict[str, Any]) -> None:
    if setting not in _asked or arguments.get(setting.parameter, _asked[setting][0]) == _asked[setting][0]:
        return
    value, stack = _asked.pop(setting)
    setter, consumer = (name.rpartition(".")[2] for name in (setting.setter, setting.consumer))
    given = repr(arguments[setting.parameter])
    cause = fact("setting.other-value", asked=repr(value), consumer=consumer, given=given)
    core.log_finding(
        {
            "code": "environment",
            "severity": "warning",
            "message": fact("setting.no-effect", setter=setter),
            "stack": stack,
            "causes": [{"id": "known-framework-bug", "confidence": "likely", "message": cause}],
            "help": [fact("setting.torchsparse-config", name=setting.name)],
        }
    )


def watch(setting: Setting, path: str, observe: Callable[[Setting, dict[str, Any]], None]) -> None:
    module, _, name = path.rpartition(".")
    function = getattr(sys.modules.get(module), name, None)
    if function is None or (setting, path) in _watched:
        return
    _watched.add((setting, path))
    signature = inspect.signature(function)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        # First, since the function may fault.
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        observe(setting, bound.arguments)
        return function(*args, **kwargs)

    setattr(sys.modules[module], name, wrapper)


def install() -> None:
    for setting in SETTINGS:
        watch(setting, setting.setter, note_request)
        watch(setting, setting.consumer, compare)
