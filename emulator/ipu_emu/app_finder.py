"""Keeps `ipu_apps.base` and the bundled applications in reach of a user's own `ipu_apps`.

Ours is a namespace package. A user's folder joins it, unless it has an `__init__.py`: then Python
looks in that folder alone.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


class _BundledApps:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package = name.rpartition(".")[0]
        if package != "ipu_apps":
            return None
        return PathFinder.find_spec(name, [str(Path(__file__).parent.with_name(package))])


def install() -> None:
    """As the last finder, so that it is asked only for a module that the user does not have."""
    if _BundledApps not in sys.meta_path:
        sys.meta_path.append(_BundledApps)
