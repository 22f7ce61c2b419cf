"""The JIT compiler: compiles bundles with LLVM, and runs the result."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ipu_emu.engines import disk_cache
from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.llvm.region import module_for
from ipu_emu.engines.llvm.routines import RoutineModule
from ipu_emu.engines.state import State

# A call through `CFUNCTYPE` releases the GIL.
_Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


_PASSES = ("sroa", "instruction_combine", "simplify_cfg")
"""The code is already vector code with its invariants hoisted, so a few passes do."""
_OPTIMIZATION_LEVEL = 2

_routines: dict[tuple[str, str], LoadedCode] = {}
"""By name and CPU. They stay loaded, as any translation may call them."""
_linking = threading.Lock()


class Translation:
    """Some bundles of a program, for any machine: CRs and memory are not built in."""

    def __init__(self, code: CompilationUnit, addresses: Iterable[int]) -> None:
        source = module_for({address: code.step(address) for address in addresses})
        self.entries, self.storages = source.entries, source.storages
        machine_code = compiled(source.text, optimize=source.optimize)
        self._code = link(machine_code, source.routines, source.libm)
        self.function = _Function(self._code.address)


class LoadedCode:
    """An object file in executable memory, for as long as this lives."""

    def __init__(self, machine_code: bytes, function: str, symbols: Mapping[str, int]) -> None:
        for name, address in symbols.items():
            llvm.add_symbol(name, address)
        context = llvm.create_context()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", context), _target_machine())
        # As attributes, the cycle collector could close the context first, which is a crash.
        weakref.finalize(self, _close, engine, context).atexit = False
        engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
        engine.finalize_object()
        self.address: int = engine.get_function_address(function)


class Native:
    """A translation, bound to one machine's buffers."""

    def __init__(self, translation: Translation, state: State) -> None:
        self.translation = translation
        addresses = [state.array(storage).ctypes.data for storage in translation.storages]
        self._buffers = (ctypes.c_void_p * len(addresses))(*addresses)
        self._runs = (ctypes.c_int64 * len(state.runs)).from_buffer(state.runs)
        self._io = (ctypes.c_int64 * 2)()

    def run(self, pc: int, budget: int) -> tuple[int, int]:
        """As `Interpreter.run`, from one of the translation's `entries`."""
        io = self._io
        io[0], io[1] = pc, budget
        self.translation.function(self._buffers, self._runs, io)
        return io[0], budget - io[1]


def compiled(text: str, *, optimize: bool = True) -> bytes:
    """Give the object file of a module, from the disk cache if that has it."""
    level, passes = (_OPTIMIZATION_LEVEL, _PASSES) if optimize else (0, ())
    versions = llvmlite.__version__, str(llvm.llvm_version_info), llvm.get_process_triple()
    key = disk_cache.key_of(text, *versions, *_cpu(), str(level), *passes)
    machine_code = disk_cache.load(key)
    if machine_code is None:
        machine_code = _compile(text, level, passes)
        disk_cache.store(key, machine_code)
    return machine_code


def link(
    machine_code: bytes, routines: Iterable[RoutineModule], libm: Iterable[str] = ()
) -> LoadedCode:
    """Load a function named `run`, with the routines and C functions that it calls."""
    with _linking:
        symbols = {routine.name: _loaded(routine).address for routine in routines}
        return LoadedCode(machine_code, "run", symbols | _libm(libm))


def _compile(text: str, level: int, pass_names: Iterable[str]) -> bytes:
    target, context = _target_machine(level), llvm.create_context()
    module = llvm.parse_assembly(text, context)
    try:
        module.triple, module.data_layout = target.triple, str(target.target_data)
        builder = llvm.create_pass_builder(
            target, llvm.create_pipeline_tuning_options(speed_level=1)
        )
        passes = llvm.create_new_module_pass_manager()
        for name in pass_names:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, builder)
        return bytes(target.emit_object(module))
    finally:
        _close(module, context)


def _loaded(routine: RoutineModule) -> LoadedCode:
    key = routine.name, _cpu()[0]
    if key not in _routines:
        _routines[key] = LoadedCode(compiled(routine.text), routine.name, _libm(routine.libm))
    return _routines[key]


def _close(*resources: Any) -> None:
    for resource in resources:
        resource.close()


def _target_machine(level: int = 0) -> Any:
    """A new one each time, as an execution engine takes over the one that it is given."""
    cpu, features = _cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=cpu, features=features, opt=level, jit=True)


def _cpu() -> tuple[str, str]:
    """Give the name and the features of the CPU to compile for."""
    host = _host()
    if chosen := os.environ.get("IPU_NATIVE_CPU"):
        return "" if chosen == "baseline" else chosen, ""
    return host


@cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.check_jit_execution()
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features of every CPU
        return llvm.get_host_cpu_name(), ""


def _libm(names: Iterable[str]) -> dict[str, int]:
    """Find the very functions that Python's `math`, and so the interpreter, calls."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    pointers = {name: ctypes.cast(getattr(library, name), ctypes.c_void_p) for name in names}
    return {f"libm.{name}": pointer.value or 0 for name, pointer in pointers.items()}
