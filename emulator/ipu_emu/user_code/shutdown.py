"""Python's shutdown sequence, applied to the user's code alone, in a process that goes on.

The order is Python's: join threads, call exit handlers, finalize objects, close files.
"""

from __future__ import annotations

import atexit
import gc
import io
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from functools import partial
from types import ModuleType
from typing import Any
from zipfile import ZipFile

from ipu_emu.user_code.ownership import held_by, library_ids

_File = io.IOBase | ZipFile

_SECONDS_AFTER_INTERRUPT = 0.5
_finalizers: dict[Any, object] = vars(weakref.finalize)["_registry"]


class Lifetime:
    """One run of a script or a harness. Its modules are forgotten on leaving the block.

    `owns` tells them by name and file. Other modules stay loaded, so their exit handlers and
    files are left for the end of the process.
    """

    has_run = False
    """Whether any code of the user's has run in this process."""

    def __init__(self, owns: Callable[[str, str], bool]) -> None:
        self.roots: list[object] = []
        """Objects of the run that none of its modules need refer to."""
        self.main: ModuleType | None = None
        self._owns = owns
        self._handlers: list[tuple[object, Callable[[], object]]] = []
        self._known_modules = set(sys.modules)
        self._known_threads = set(threading.enumerate())
        self._known_finalizers = set(_finalizers)
        self._atexit = atexit.register, atexit.unregister
        self._streams = sys.stdout, sys.stderr
        self._ended = threading.Event()
        self._patches = ExitStack()

    def __enter__(self) -> Lifetime:
        Lifetime.has_run = True
        # `atexit` can neither list its handlers nor call only some.
        self._patch(atexit, register=self._register, unregister=self._unregister)
        # A thread may be waiting for the main thread to end.
        if "join" not in vars(main := threading.main_thread()):
            self._patch(main, join=self._ended.wait, is_alive=lambda: not self._ended.is_set())
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._ended.set()
        with ExitStack() as steps:  # last first, and each even if another is interrupted
            steps.callback(self._finalize)
            steps.callback(self._patches.close)
            steps.callback(self._call_handlers)
            self._join_threads(is_interrupted=not isinstance(error, Exception | None))

    def _patch(self, target: object, **attributes: object) -> None:
        for name, value in attributes.items():
            if name in vars(target):
                self._patches.callback(setattr, target, name, getattr(target, name))
            else:
                self._patches.callback(delattr, target, name)
            setattr(target, name, value)

    def _register(self, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
        caller = sys._getframe(1).f_globals
        is_current = atexit.register == self._register  # a library may have kept this method
        if not (is_current and any(caller is vars(m) for m in self._modules().values())):
            return self._atexit[0](function, *args, **kwargs)
        self._handlers.append((function, partial(function, *args, **kwargs)))
        return function

    def _unregister(self, function: Callable[..., object], /) -> None:
        self._handlers = [entry for entry in self._handlers if entry[0] != function]
        self._atexit[1](function)

    def _modules(self) -> dict[str, ModuleType]:
        modules = {"__main__": self.main} if self.main else {}
        for name in sys.modules.keys() - self._known_modules:
            file = getattr(module := sys.modules[name], "__file__", None)
            if isinstance(file, str) and self._owns(name, file):
                modules[name] = module
        return modules

    def _threads(self) -> list[threading.Thread]:
        """List the running threads that this run started. Ours are named `ipu-...`."""
        new = (thread for thread in threading.enumerate() if thread not in self._known_threads)
        return [t for t in new if t.is_alive() and not (t.daemon and t.name.startswith("ipu-"))]

    def _join_threads(self, *, is_interrupted: bool) -> None:
        if all(thread.daemon for thread in self._threads()):
            return
        self._shut_down_executors()
        deadline = time.monotonic() + _SECONDS_AFTER_INTERRUPT
        while threads := [thread for thread in self._threads() if not thread.daemon]:
            if is_interrupted and time.monotonic() > deadline:
                return
            threads[0].join(0.05)  # on Windows, Ctrl-C cannot end an unlimited wait

    def _shut_down_executors(self) -> None:
        """Let idle workers end. Those of a library's executor are needed again."""
        executors = [value for value in gc.get_objects() if Executor in type(value).__mro__]
        kept = library_ids(self._modules().values()) if executors else set()
        for executor in executors:
            manager = getattr(executor, "_executor_manager_thread", None)
            workers = {manager, *getattr(executor, "_threads", ())}
            if id(executor) in kept or workers & self._known_threads:
                self._known_threads |= {worker for worker in workers if worker}
            elif any(workers):
                executor.shutdown(wait=False)

    def _call_handlers(self) -> None:
        for entry in self._handlers[::-1]:
            if entry in self._handlers:
                _call_at_exit(entry[1])
        self._handlers.clear()

    def _finalize(self) -> None:
        self.roots += (s for s in (sys.stdout, sys.stderr) if s not in self._streams)
        sys.stdout, sys.stderr = self._streams
        if self.main:
            flush(gc.get_objects())
        files, needs_collection = self._release_modules()
        if needs_collection:
            # The files are still held: the collector could close one before its buffer.
            gc.collect()
        flush(files)
        if not self._threads():  # a daemon thread may yet write
            for file in files:
                _call_at_exit(file.close)

    def _release_modules(self) -> tuple[list[_File], bool]:
        """Forget the modules. Give the files that only they held, and whether to collect."""
        modules = self._modules()
        held = held_by(modules.values(), self.roots)
        files = _open_files(held)
        flush(files)
        own = set(map(id, held))
        new = (f for f in list(_finalizers) if f.atexit and f not in self._known_finalizers)
        finalizers = [f for f in new if (call := f.peek()) and id(call[0]) in own]
        if files or finalizers:
            own -= library_ids(modules.values())
            files = [file for file in files if id(file) in own]
            for finalizer in reversed(finalizers):
                if (call := finalizer.peek()) and id(call[0]) in own:
                    _call_at_exit(finalizer)
        kinds = {type(value) for value in held}
        has_destructor = any(hasattr(k, "__del__") and k.__module__ in modules for k in kinds)
        needs_collection = bool(self.main or files or has_destructor)
        for name in modules:
            sys.modules.pop(name, None)
        self.roots.clear()
        self.main = None
        return files, needs_collection


def flush(objects: Iterable[object]) -> None:
    """Flush the open files among them."""
    for file in _open_files(objects):
        if not isinstance(file, ZipFile):
            with suppress(Exception):  # closing the file reports it
                file.flush()


def prepare_hard_exit(seconds: float | None = None) -> None:
    """Flush all files and call libraries' exit handlers, which `os._exit` would skip.

    Either may block, on a pipe or on a lock that another thread holds, so `seconds` limits them.
    """
    if not Lifetime.has_run:
        return
    if seconds is not None:
        thread = threading.Thread(target=prepare_hard_exit, name="ipu-exit", daemon=True)
        thread.start()
        thread.join(seconds)
        return
    if tiers := sys.modules.get("ipu_emu.engines.tiering"):
        atexit.unregister(tiers._finish_translations)  # nothing will tear LLVM down
    flush(gc.get_objects())
    atexit._run_exitfuncs()
    flush(gc.get_objects())


def _open_files(objects: Iterable[Any]) -> list[_File]:
    """Pick the files that are open for writing, each before those that it wraps."""
    files: list[_File] = []
    for value in objects:
        # `isinstance` would run the code of a proxy.
        if io.IOBase.__base__ in type(value).__mro__:
            with suppress(Exception):
                if value.writable() and value.fileno() > 2:
                    files.append(value)
        elif ZipFile in type(value).__mro__ and getattr(value, "mode", "r") != "r" and value.fp:
            files.append(value)
    return sorted(files, key=_layer)


def _layer(file: _File) -> int:
    if isinstance(file, io.BufferedWriter | io.BufferedRandom):
        return 2
    if isinstance(file, io.FileIO):
        return 3
    return 0 if isinstance(file, io.TextIOWrapper) else 1


def _call_at_exit(function: Callable[[], object]) -> None:
    """Report an error and go on, as Python does."""
    try:
        function()
    except BaseException as error:
        print(f"Exception ignored at exit in: {function!r}", file=sys.stderr)
        trace = error.__traceback__
        traceback.print_exception(type(error), error, trace and trace.tb_next)
