"""The JIT compiler: compiles bundles with LLVM, and runs the result."""

from __future__ import annotations

import ctypes
import os
import sys
import weakref
from collections.abc import Iterable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.llvm.region import module_for
from ipu_emu.engines.state import State

# A call through `CFUNCTYPE` releases the GIL.
_Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class Translation:
    """Some bundles of a program, for any machine: CRs and memory are not built in."""

    def __init__(self, code: CompilationUnit, addresses: Iterable[int]) -> None:
        source = module_for({address: code.step(address) for address in addresses})
        self.entries, self.storages = source.entries, source.storages
        target = _target_machine()
        for name in source.libm:
            llvm.add_symbol(f"libm.{name}", _libm_address(name))
        context = llvm.create_context()
        module = llvm.parse_assembly(source.text, context)
        module.triple, module.data_layout = target.triple, str(target.target_data)
        _optimize(module, target)
        engine = llvm.create_mcjit_compiler(module, target)
        # As attributes, the cycle collector could close the context first, which is a crash.
        weakref.finalize(self, _close, engine, context).atexit = False
        engine.finalize_object()
        self.function = _Function(engine.get_function_address("run"))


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


def _close(*resources: Any) -> None:
    for resource in resources:
        resource.close()


def _optimize(module: Any, target: Any) -> None:
    """The code is already vector code with its invariants hoisted, so a few passes do."""
    builder = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=1))
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, builder)


def _target_machine() -> Any:
    """A new one each time, as an execution engine takes over the one that it is given."""
    cpu, features = _host()
    if chosen := os.environ.get("IPU_NATIVE_CPU"):
        cpu, features = "" if chosen == "baseline" else chosen, ""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=cpu, features=features, opt=2, jit=True)


@cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.check_jit_execution()
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features of every CPU
        return llvm.get_host_cpu_name(), ""


def _libm_address(name: str) -> int | None:
    """The very function that Python's `math`, and so the interpreter, calls."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    return ctypes.cast(getattr(library, name), ctypes.c_void_p).value
