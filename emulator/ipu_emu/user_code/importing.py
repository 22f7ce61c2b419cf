"""Running a script or importing a harness, so that the next run reloads it."""

from __future__ import annotations

import builtins
import importlib
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from ipu_emu.user_code.shutdown import Lifetime
from ipu_emu.user_code.stacks import is_the_users


def run_as_main(target: Path | str, argv: Sequence[str], report: Callable[[Exception], int]) -> int:
    """Run and end it as `python FILE` or `python -m MODULE` would, and give the exit status.

    `report` prints an uncaught exception and gives its status, unless the script has set
    `sys.excepthook`. An interruption is raised.
    """
    path, arguments, main, hook = sys.path[:], sys.argv, sys.modules["__main__"], sys.excepthook
    sys.argv = [str(target), *argv]
    importlib.invalidate_caches()
    try:
        with Lifetime(is_the_users) as lifetime:
            sys.modules["__main__"] = lifetime.main = ModuleType("__main__")
            try:
                _execute(target, vars(lifetime.main))
            except SystemExit as exit:
                if isinstance(exit.code, int | None):
                    return exit.code or 0
                print(exit.code, file=sys.stderr)
                return 1
            except Exception as error:
                if sys.excepthook is hook:
                    return report(error)
                sys.excepthook(type(error), error, error.__traceback__)
                return 1
            finally:
                sys.excepthook = hook
            return 0
    finally:
        sys.path[:], sys.argv, sys.modules["__main__"] = path, arguments, main


def _execute(target: Path | str, namespace: dict[str, object]) -> None:
    """Run it in `__main__`. The public functions of `runpy` drop that before exit handlers run."""
    namespace["__builtins__"] = builtins
    if isinstance(target, str):
        sys.path.insert(0, str(Path.cwd()))
        vars(runpy)["_run_module_as_main"](target)
        return
    file = sys.argv[0] = str(target.absolute())
    sys.path.insert(0, str(target.absolute().parent))
    namespace.update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
    exec(compile(target.read_bytes(), file, "exec", dont_inherit=True), namespace)


@contextmanager
def importing_from(folder: Path) -> Iterator[Lifetime]:
    """Put a folder, and its `src`, first on the module path, and shut their modules down after.

    Cases in two folders may well both have an `app.py`.
    """
    roots = [folder, folder / "src"]

    def owns(name: str, file: str) -> bool:
        top = name.partition(".")[0]
        homes = (root / part for root in roots for part in (top, f"{top}.py"))
        return any(Path(file).is_relative_to(home) for home in homes)

    sys.path[:0] = map(str, roots)
    importlib.invalidate_caches()
    try:
        with Lifetime(owns) as lifetime:
            yield lifetime
    finally:
        for root in roots:
            with suppress(ValueError):
                sys.path.remove(str(root))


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
