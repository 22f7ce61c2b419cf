"""Modules that exist only while a hook runs, so that they neither hide nor meet the user's own."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

_FILE_PREFIX = "ipu_hook_"

_lock = threading.RLock()
"""`sys.modules` and `sys.meta_path` belong to one `PrivateImports` at a time."""


class PrivateImports(Loader):
    """Packages at known folders, modules whose names we supply, and files loaded by path.

    A supplied module gets any other name from the module that it stands in front of.
    """

    def __init__(
        self, packages: Mapping[str, Path], supplied: Mapping[str, Mapping[str, object]]
    ) -> None:
        self._packages = packages
        self._supplied: dict[str, Mapping[str, object]] = {
            **{name.partition(".")[0]: {} for name in supplied},
            **supplied,
        }
        self._files: dict[Path, ModuleType] = {}
        self._set_aside: dict[str, ModuleType] = {}
        """Our modules while we are not active, and the process's own while we are."""
        self._is_active = False

    @contextmanager
    def active(self) -> Iterator[None]:
        if self._is_active:
            yield
            return
        self._enter()
        try:
            yield
        finally:
            self._leave()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Give the process its own modules back, while a hook waits for us."""
        self._leave()
        try:
            yield
        finally:
            self._enter()

    def load(self, path: Path) -> ModuleType:
        """Run a file as a module of its own, once. No bytecode is cached beside it."""
        if path not in self._files:
            module = ModuleType(f"{_FILE_PREFIX}{len(self._files)}_{path.stem}")
            module.__file__ = str(path)
            with self.active():
                sys.modules[module.__name__] = module
                exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
            self._files[path] = module
        return self._files[path]

    def _enter(self) -> None:
        _lock.acquire()
        self._swap_modules()
        sys.meta_path.insert(0, self)
        self._is_active = True

    def _leave(self) -> None:
        self._is_active = False
        sys.meta_path.remove(self)
        self._swap_modules()
        _lock.release()

    def _swap_modules(self) -> None:
        tops = (*self._packages, *self._supplied)
        prefixes = (_FILE_PREFIX, *(f"{top}." for top in tops))
        names = [name for name in list(sys.modules) if name in tops or name.startswith(prefixes)]
        outgoing = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self._set_aside)
        self._set_aside = outgoing

    # ---- The import system's interface

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self._packages:
            return _package_spec(name, self._packages[name])
        if name not in self._supplied:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        theirs = next(filter(None, others), None)
        spec = ModuleSpec(name, self, loader_state=theirs)
        spec.submodule_search_locations = list((theirs and theirs.submodule_search_locations) or ())
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        spec: ModuleSpec | None = module.__spec__.loader_state
        theirs = module_from_spec(spec) if spec else ModuleType(module.__name__)
        unloaded = [spec.loader] if spec and spec.loader else []

        def from_theirs(name: str) -> object:
            if name.startswith("__") or f"{module.__name__}.{name}" in self._supplied:
                raise AttributeError(name)
            try:
                if unloaded:
                    unloaded.pop().exec_module(theirs)
            except Exception as error:
                raise AttributeError(name) from error
            return getattr(theirs, name)

        vars(module).update(self._supplied[module.__name__], __getattr__=from_theirs)


def _package_spec(name: str, folder: Path) -> ModuleSpec | None:
    if (initializer := folder / "__init__.py").is_file():
        return spec_from_file_location(name, initializer, submodule_search_locations=[str(folder)])
    spec = ModuleSpec(name, None)
    spec.submodule_search_locations = [str(folder)]
    return spec
