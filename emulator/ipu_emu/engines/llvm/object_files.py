"""Compiling a module of LLVM IR to an object file, and loading object files."""

from __future__ import annotations

import ctypes
import sys
import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ipu_emu.engines import disk_cache
from ipu_emu.engines.llvm.cpu import Cpu
from ipu_emu.engines.llvm.routines import FunctionModule
from ipu_lang.records import record

_PASSES = ("sroa", "instruction_combine", "jump_threading", "simplify_cfg")
"""The code is already vector code with its invariants hoisted, so a few passes do."""
_OPTIMIZATION_LEVEL = 2


@record
class ObjectFile:
    function: str
    libm: tuple[str, ...]
    key: str
    """Of its entry in the disk cache."""
    machine_code: bytes


class LoadedCode:
    """An object file in executable memory, for as long as this lives."""

    def __init__(self, file: ObjectFile, cpu: Cpu, routines: Mapping[str, int]) -> None:
        for name, address in {**routines, **_libm(file.libm)}.items():
            llvm.add_symbol(name, address)
        context = llvm.create_context()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", context), cpu.target_machine())
        # As attributes, the cycle collector could close the context first, which is a crash.
        weakref.finalize(self, _close, engine, context).atexit = False
        engine.add_object_file(llvm.ObjectFileRef.from_data(file.machine_code))
        engine.finalize_object()
        self.file = file
        self.address: int = engine.get_function_address(file.function)


_routines: dict[str, LoadedCode] = {}
"""By key. They stay loaded, as any translation may call them."""
_linking = threading.Lock()


def compiled(module: FunctionModule, cpu: Cpu, *, optimize: bool = True) -> ObjectFile:
    """Give the object file of a module, from the disk cache if that has it."""
    level, passes = (_OPTIMIZATION_LEVEL, _PASSES) if optimize else (0, ())
    key = disk_cache.key_of(module.text, *compiler_identity(cpu), str(level), *passes)
    if file := cached(module.name, module.libm, key):
        return file
    machine_code = _compile(module.text, cpu, level, passes)
    disk_cache.store(key, machine_code)
    return ObjectFile(module.name, module.libm, key, machine_code)


def cached(function: str, libm: Iterable[str], key: str) -> ObjectFile | None:
    if key in _routines:
        return _routines[key].file
    machine_code = disk_cache.load(key)
    return None if machine_code is None else ObjectFile(function, tuple(libm), key, machine_code)


def compiler_identity(cpu: Cpu) -> tuple[str, ...]:
    return llvmlite.__version__, str(llvm.llvm_version_info), cpu.triple, cpu.name, cpu.features


def link(main: ObjectFile, routines: Iterable[ObjectFile], cpu: Cpu) -> LoadedCode:
    """Load a function with its routines, each of which may call those before it."""
    with _linking:
        addresses: dict[str, int] = {}
        for routine in routines:
            if routine.key not in _routines:
                _routines[routine.key] = LoadedCode(routine, cpu, addresses)
            addresses[routine.function] = _routines[routine.key].address
        return LoadedCode(main, cpu, addresses)


def _compile(text: str, cpu: Cpu, level: int, pass_names: Iterable[str]) -> bytes:
    target, context = cpu.target_machine(level), llvm.create_context()
    module = llvm.parse_assembly(text, context)
    try:
        module.verify()  # a bug of ours must be an exception, as LLVM might crash or miscompile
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


def _close(*resources: Any) -> None:
    for resource in resources:
        resource.close()


def _libm(names: Iterable[str]) -> dict[str, int]:
    """Find the very functions that Python's `math`, and so the interpreter, calls."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    pointers = {name: ctypes.cast(getattr(library, name), ctypes.c_void_p) for name in names}
    return {f"libm.{name}": pointer.value or 0 for name, pointer in pointers.items()}
