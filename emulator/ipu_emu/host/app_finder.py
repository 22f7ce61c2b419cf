"""An import hook that merges a user's `ipu_apps` with ours; the user's modules win.

Ours is a namespace package. Python would join the two in the order of `sys.path`, and not at all
if the user's has an `__init__.py`.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_PACKAGE = "ipu_apps"


class _BundledApps:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Only for a module that we bundle."""
        if name.rpartition(".")[0] != _PACKAGE:
            return None
        ours = Path(__file__).parents[1].with_name(_PACKAGE)
        theirs = [folder for folder in path or () if Path(folder) != ours]
        if not PathFinder.find_spec(name, [str(ours)]):
            return None
        return PathFinder.find_spec(name, [*theirs, str(ours)])


def install() -> None:
    if _BundledApps not in sys.meta_path:
        sys.meta_path.insert(0, _BundledApps)
