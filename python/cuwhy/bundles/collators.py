"""What a collator's code tells of the order of its samples. A recording may not run it again to find out."""

from __future__ import annotations

import contextlib
import dis
import functools
import re
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from cuwhy.compat import loader
from cuwhy.provenance.containers import attributes_of
from cuwhy.provenance.names import is_users_file

REORDERING = re.compile(
    r"(arg|lex)?sort(ed|_values)?|shuffle|randperm|permutation|sample|topk|reversed?|flip(ud)?|roll"
)
CALLED_UNNAMED = {"__call__", "__init__", "forward"}
MOST_OWNERS = 500


# The search asks again in each of its rounds, and in each pass of the job.
@functools.lru_cache(maxsize=4 * MOST_OWNERS)
def names_in(code: CodeType) -> frozenset[str]:
    """`[::-1]` counts as `reversed`."""
    has_step = any(
        (each.opname, each.argval) == ("BUILD_SLICE", 3) or (type(each.argval) is slice and each.argval.step)
        for each in dis.get_instructions(code)
    )
    return frozenset(code.co_names).union(
        ["reversed"] if has_step else [],
        *(names_in(each) for each in code.co_consts if type(each) is CodeType),
    )


def members_of(owner: Any, names: set[str]) -> list[Any]:
    """What code that uses these names may reach through `owner`."""
    kind = type(owner)
    if kind is functools.partial:
        return [owner.func, *owner.args, *owner.keywords.values()]
    if kind in (MethodType, staticmethod, classmethod):
        return [owner.__func__, getattr(owner, "__self__", None)]
    found = []
    if kind is FunctionType:
        tables = [owner.__globals__]
        for cell in owner.__closure__ or ():
            with contextlib.suppress(ValueError):
                found.append(cell.cell_contents)
    elif kind is ModuleType:
        tables = [vars(owner)] if is_users_file(vars(owner).get("__file__") or "<") else []
    elif issubclass(kind, type):
        tables, names = list(map(vars, owner.__mro__)), names | CALLED_UNNAMED
    else:
        # It has been constructed already.
        names = (names | CALLED_UNNAMED) - {"__init__"}
        tables = [attributes_of(owner), *map(vars, kind.__mro__)]
    return found + [table[name] for table in tables for name in sorted(names) if name in table]


def sorts(collate: Any, package: str) -> bool:
    """Whether it names a way to reorder, itself or in the code of its package or the user's that it names."""
    reached, size = {id(collate): collate}, 0
    names: set[str] = set()
    while size < len(reached) + len(names) and len(reached) < MOST_OWNERS:
        size = len(reached) + len(names)
        for owner in list(reached.values()):
            if type(owner) is FunctionType:
                if package_of(owner) != package and not is_users_file(owner.__code__.co_filename):
                    continue
                names |= names_in(owner.__code__)
            reached.update((id(each), each) for each in members_of(owner, names))
    return any(map(REORDERING.fullmatch, names))


def package_of(named: Any) -> str:
    return str(named.__module__).partition(".")[0]


def describe(collate: Any) -> dict[str, Any]:
    """For the manifest. It has no name if it is known to keep the order."""
    inner = collate.func if type(collate) is functools.partial else collate
    named = inner if type(inner) in (FunctionType, MethodType) or isinstance(inner, type) else type(inner)
    if collate is None or loader.only_stacks(collate) or package_of(named) == "transformers":
        return {"collator": None}
    return {"collator": named.__name__, "collator_sorts": sorts(collate, package_of(named))}
