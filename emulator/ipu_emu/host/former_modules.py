"""An import hook for this package's former modules, which stored pickles name.

`ipu_lang.pickles` resolves them. It is imported only then, as every pytest run imports `ipu_emu`.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("ipu_emu."):
            return None
        from ipu_lang.pickles import FormerModules

        return FormerModules().find_spec(name, path, target)


def install() -> None:
    sys.meta_path.append(_Finder)
