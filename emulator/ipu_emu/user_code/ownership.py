"""Telling the objects of the user's modules from those of installed libraries."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterable
from types import ModuleType

from ipu_emu.user_code.stacks import is_ours

_THREAD_REGISTRIES = ("threading", "concurrent.futures.thread", "concurrent.futures.process")
"""These refer to running work without owning it."""


def held_by(modules: Iterable[ModuleType], roots: Iterable[object]) -> list[object]:
    """List what the modules and the roots refer to, nearest first, short of other modules."""
    namespaces = [vars(module) for module in modules]
    names = {namespace.get("__name__") for namespace in namespaces}

    def is_boundary(value: object) -> bool:
        if issubclass(type(value), type):
            return _module_name(value) not in names
        return issubclass(type(value), ModuleType) or is_ours(_module_name(type(value)))

    others = [namespace for namespace in _loaded() if namespace.get("__name__") not in names]
    return _reachable([*namespaces, *roots], others, is_boundary)


def library_ids(modules: Iterable[ModuleType]) -> set[int]:
    """Give the ids of all that the other modules refer to. This visits most of the heap."""
    own = [vars(module) for module in modules]
    names = {namespace.get("__name__") for namespace in own}
    registries = [n for n in _loaded() if n.get("__name__") in _THREAD_REGISTRIES]

    def is_boundary(value: object) -> bool:
        return issubclass(type(value), type) and _module_name(value) in names

    return set(map(id, _reachable(_loaded(), own + registries, is_boundary)))


def _reachable(
    roots: Iterable[object], excluded: Iterable[object], is_boundary: Callable[[object], bool]
) -> list[object]:
    seen, level = set(map(id, excluded)), list(roots)
    found: list[object] = []
    while level:
        start = len(found)
        for value in filter(gc.is_tracked, level):
            if id(value) not in seen:
                seen.add(id(value))
                if not is_boundary(value):
                    found.append(value)
        level = gc.get_referents(*found[start:])
    return found


def _loaded() -> list[dict[str, object]]:
    # `vars` would make a lazy module load.
    modules = (m for m in list(sys.modules.values()) if issubclass(type(m), ModuleType))
    return [object.__getattribute__(module, "__dict__") for module in modules]


def _module_name(kind: object) -> str:
    name = getattr(kind, "__module__", "")
    return name if isinstance(name, str) else ""
