"""Running a script or importing a harness in this process, so that it can be done again afresh."""

from __future__ import annotations

import importlib
import runpy
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from ipu_emu.user_code.stacks import is_the_users


def run_as_main(target: Path | str, argv: Sequence[str]) -> None:
    """As `python FILE` or `python -m MODULE` would. What it raises is raised, `SystemExit` too."""
    path, arguments, known = sys.path[:], sys.argv, set(sys.modules)
    sys.argv = [str(target), *argv]
    importlib.invalidate_caches()
    try:
        if isinstance(target, Path):
            sys.path.insert(0, str(target.absolute().parent))
            runpy.run_path(str(target.absolute()), run_name="__main__")
        else:
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(target, run_name="__main__", alter_sys=True)
    finally:
        sys.path[:], sys.argv = path, arguments
        for name in sys.modules.keys() - known:
            file = getattr(sys.modules[name], "__file__", None)
            if isinstance(file, str) and is_the_users(name, file):
                del sys.modules[name]


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Put a folder, and its `src`, first on the module path, and forget their modules afterwards.

    Cases in two folders may well both have an `app.py`.
    """
    roots, known = [folder, folder / "src"], set(sys.modules)
    sys.path[:0] = map(str, roots)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for root in roots:
            with suppress(ValueError):
                sys.path.remove(str(root))
        for name in sys.modules.keys() - known:
            file, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            homes = (root / part for root in roots for part in (top, f"{top}.py"))
            if file and any(Path(file).is_relative_to(home) for home in homes):
                del sys.modules[name]


def import_nearest(name: str) -> ModuleType:
    """The module that is first on the path now, even if another of its name has been imported."""
    package, _, leaf = name.rpartition(".")
    if (held := sys.modules.get(name)) is None or name == "__main__":
        return importlib.import_module(name)
    parent = sys.modules.get(package)
    nearest = PathFinder.find_spec(name, getattr(parent, "__path__", None))
    if nearest is None or nearest.origin == getattr(held, "__file__", None):
        return held
    del sys.modules[name]
    try:
        return importlib.import_module(name)
    finally:
        sys.modules[name] = held
        if parent:
            setattr(parent, leaf, held)
