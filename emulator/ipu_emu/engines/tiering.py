"""Tiered execution: when to interpret, and when to compile.

`auto` translates the hot bundles once interpreting them has cost as much as that would. The count
and the translation belong to the program, not to a machine, so that many short runs add up too.
"""

from __future__ import annotations

import atexit
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ipu_emu.engines import disk_cache
from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.numpy.interpreter import Interpreter
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.engines.state import State

if TYPE_CHECKING:
    from ipu_emu.engines.llvm.jit import Native, Translation

Compiler = Callable[[CompilationUnit, list[int]], "Translation"]
"""Translates the bundles at the given addresses."""

ENGINES = ("auto", "interpreter", "native")

# Costs, in the time of one of the interpreter's vector operations: a quarter of a microsecond.
_LOADING_LLVM = 220_000
_STARTING_A_TRANSLATION = 40_000
_COMPILING_AN_OPERATION = 1_800
_OUTLINING_AN_OPERATION = 250
_SWITCHING_ENGINES = 40

_DISTINCT_OPERATIONS = 250
"""Beyond about this many, bundles share their routines, and LLVM has little more to compile."""
_HOT_SHARE = 1024
"""A bundle is translated with the hottest if it has run at least once for this many of its runs."""
_EAGER_BUNDLES = 256
"""`native` translates all of a program up to this size, and of a larger one what is hot."""

# Each call returns within some tens of milliseconds, so that a run can be interrupted.
_INTERPRETED_CYCLES = 400
_NATIVE_OPERATIONS = 1 << 23
_WAIT_SECONDS = 0.02

_THREAD_NAME = "ipu-llvm"


class EngineError(RuntimeError):
    """The native engine was asked for, and cannot be used."""


class EngineWarning(RuntimeWarning):
    """The interpreter runs what the native engine would have."""


class ThreadStartError(Exception):
    """The system refused a thread. That may be temporary, so only the caller gives up."""


class TieredEngine:
    """The engines of one machine, for one program."""

    def __init__(self, code: CompilationUnit, state: State, engine: str) -> None:
        self.interpreter = Interpreter(code, state)
        self._code, self._state, self._engine = code, state, engine
        self._shared = None if engine == "interpreter" else _translator(code)
        self._native: Native | None = None
        self._failure: Exception | None = None
        self._runs = np.asarray(state.runs)[: len(code.words)]

    def run(self, pc: int, budget: int) -> tuple[int, int] | None:
        """As `Interpreter.run`; or None, to be called again, while it translates."""
        shared, entries = self._shared, frozenset[int]()
        if shared is None:
            return self.interpreter.run(pc, min(budget, _INTERPRETED_CYCLES))
        try:
            if self._engine == "native":
                shared.translate_eagerly()
        except ThreadStartError as error:
            self._give_up(error)
            return None
        if not shared.is_ready():
            return None
        if failure := self._failure or shared.failure:
            self._failure = None
            self._give_up(failure)
            return None
        if translation := shared.translation:
            entries = translation.entries
            if pc in entries:
                cycles = _NATIVE_OPERATIONS // translation.most_operations
                return self._bound(translation).run(pc, min(budget, cycles))
        before = self._runs.copy()
        pc, done = self.interpreter.run(pc, min(budget, _INTERPRETED_CYCLES), entries)
        try:
            shared.record(self._runs - before)
        except ThreadStartError as error:
            self._failure = error  # reported by the next call, as these cycles must be counted
        return pc, done

    def _bound(self, translation: Translation) -> Native:
        if self._native is None or self._native.translation is not translation:
            from ipu_emu.engines.llvm.jit import Native

            self._native = Native(translation, self._state)
        return self._native

    def _give_up(self, failure: Exception) -> None:
        if self._engine == "native":
            raise EngineError(_problem(failure)) from failure
        warn_of_interpreting(failure)
        self._shared = None


class _Translator:
    """What all machines of the process know about one program."""

    llvm_is_loaded = False

    def __init__(self, code: CompilationUnit, compiler: Compiler) -> None:
        self.translation: Translation | None = None
        self.failure: Exception | None = None
        self._code = code
        self._compile = compiler
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._translated = np.zeros(len(code.words), bool)
        self._heat = np.zeros(len(code.words), np.int64)
        """Interpreted runs since the last translation."""
        self._switches = 0
        self._cycles_to_review = _INTERPRETED_CYCLES

    def is_ready(self) -> bool:
        return self._idle.is_set() or self._idle.wait(_WAIT_SECONDS)

    def translate_eagerly(self) -> None:
        with self._lock:
            if not self.translation and 0 < len(self._heat) <= _EAGER_BUNDLES:
                self._start(np.ones_like(self._translated))

    def record(self, runs: Array) -> None:
        """Count some interpreted cycles, and translate if that has come to pay."""
        with self._lock:
            runs[self._translated] = 0
            self._heat += runs
            cycles = int(runs.sum())
            self._switches += cycles > 0
            self._cycles_to_review -= cycles
            if self._cycles_to_review >= 0:
                return
            self._cycles_to_review = int(self._heat.sum()) // 8
            region = self._translated | (self._heat >= max(2, self._heat.max() // _HOT_SHARE))
            # A run too short for even a cached translation never looks at the disk.
            if (region == self._translated).all() or not self._pays(region, is_cached=True):
                return
            if (region <= self._earlier_region).all():
                self._start(self._earlier_region)
            elif self._pays(region, is_cached=False):
                self._start(region)

    @cached_property
    def _region_key(self) -> str:
        setup = self._code.setup
        return disk_cache.key_of(setup.revision.name, setup.mode.name, repr(self._code.words))

    @cached_property
    def _earlier_region(self) -> Array:
        """What another process last translated of this program, so that the cache may have it."""
        flags = disk_cache.load(self._region_key) or bytes(len(self._translated))
        return np.frombuffer(flags, bool)

    def _pays(self, region: Array, *, is_cached: bool) -> bool:
        """Whether interpreting these bundles has cost as much as translating them would."""
        cost, operations, size = self._switches * _SWITCHING_ENGINES, 0, 0
        for address in np.flatnonzero(region).tolist():
            step = self._code.step(address)
            # The interpreter does less for a bundle that branches to itself.
            thirds = 2 if step.target.constant == address else 4
            cost += step.operations * int(self._heat[address]) * thirds // 3
            operations += step.operations
            size += step.code_size
        distinct = 0 if is_cached else min(size, _DISTINCT_OPERATIONS)
        price = distinct * _COMPILING_AN_OPERATION + operations * _OUTLINING_AN_OPERATION
        price += _STARTING_A_TRANSLATION + (0 if _Translator.llvm_is_loaded else _LOADING_LLVM)
        return cost >= price

    def _start(self, region: Array) -> None:
        """Translate on a thread, as LLVM cannot be interrupted and a run can. Needs the lock."""
        if not self._idle.is_set() or self.failure:
            return
        _register_handlers()
        thread = threading.Thread(
            target=self._translate, args=(region,), name=_THREAD_NAME, daemon=True
        )
        try:
            thread.start()
        except RuntimeError as error:
            raise ThreadStartError(error) from error
        # Only now is there a thread to wait for. The lock keeps it from finishing first.
        self._idle.clear()

    def _translate(self, region: Array) -> None:
        try:
            self.translation = self._compile(self._code, np.flatnonzero(region).tolist())
            _Translator.llvm_is_loaded = True
            if (region != self._earlier_region).any():
                disk_cache.store(self._region_key, region.tobytes())
        except Exception as error:  # not installed, or a system that forbids generated code
            self.failure = error
        with self._lock:
            self._translated, self._switches = region, 0
            self._cycles_to_review = _INTERPRETED_CYCLES
            self._heat.fill(0)
            self._idle.set()


def compile_with_llvm(code: CompilationUnit, addresses: list[int]) -> Translation:
    from ipu_emu.engines.llvm.jit import Translation

    return Translation(code, addresses)


_compilers: list[Compiler] = [compile_with_llvm]
_recent_translators = lru_cache(maxsize=128)(_Translator)
_translators_lock = threading.Lock()


def _translator(code: CompilationUnit) -> _Translator:
    with _translators_lock:
        return _recent_translators(code, _compilers[-1])


@contextmanager
def using_compiler(compiler: Compiler) -> Iterator[None]:
    """Use another compiler for the machines that start meanwhile. Each has its own translations."""
    _compilers.append(compiler)
    try:
        yield
    finally:
        _compilers.remove(compiler)


def forget_translations() -> None:
    """Make machines that are created from now on start cold."""
    _recent_translators.cache_clear()


def translating() -> list[threading.Thread]:
    """The translations under way. One outlives a run that is interrupted."""
    return [t for t in threading.enumerate() if t.name == _THREAD_NAME and t.is_alive()]


def _finish_translations() -> None:
    while threads := translating():
        threads[0].join()


@cache
def _register_handlers() -> None:
    """Make exit and fork wait for translations. Registers once."""
    # LLVM must not be torn down under a thread that is using it.
    atexit.register(_finish_translations)
    if hasattr(os, "register_at_fork"):
        # A child would inherit LLVM's lock and the wait for the result, but not the thread.
        os.register_at_fork(before=_finish_translations)


_warned = threading.Event()


def _problem(failure: Exception) -> str:
    cause = f"{type(failure).__name__}: {failure}"
    if isinstance(failure, ModuleNotFoundError) and (failure.name or "").startswith("llvmlite"):
        cause = "it needs llvmlite, which is not installed; not every platform has a wheel of it"
    return f"the native engine cannot be used ({cause})"


def warn_of_interpreting(failure: Exception) -> None:
    """Warn once in a process."""
    if not _warned.is_set():
        _warned.set()
        message = f"{_problem(failure)}; interpreting instead, which is much slower"
        warnings.warn(message, EngineWarning, stacklevel=1)
