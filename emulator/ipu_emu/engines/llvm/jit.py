"""The JIT compiler: translates bundles, and runs the result."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.llvm import manifest
from ipu_emu.engines.llvm.cpu import Cpu, target_cpu
from ipu_emu.engines.llvm.manifest import Manifest
from ipu_emu.engines.llvm.object_files import compiled, link
from ipu_emu.engines.llvm.region import region_of
from ipu_emu.engines.llvm.temporaries import borrowed, is_temporary
from ipu_emu.engines.state import State

# A call through `CFUNCTYPE` releases the GIL.
_Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class Translation:
    """Some bundles of a program, for any machine: CRs and memory are not built in."""

    def __init__(self, code: CompilationUnit, addresses: Sequence[int]) -> None:
        cpu = target_cpu()
        key = manifest.key_of(code, addresses, cpu)
        found = manifest.load(key) if key else None
        if found is None:
            found = _translate(code, addresses, cpu)
            if key:
                manifest.store(key, found)
        self.entries, self.storages = found.entries, found.storages
        self.most_operations = found.most_operations
        self._code = link(found.main, found.routines, cpu)
        self.function = _Function(self._code.address)


class Native:
    """A translation, bound to one machine's buffers."""

    def __init__(self, translation: Translation, state: State) -> None:
        self.translation = translation
        storages = translation.storages
        addresses = [0 if is_temporary(s) else state.array(s).ctypes.data for s in storages]
        self._buffers = (ctypes.c_void_p * len(addresses))(*addresses)
        self._temporaries = {index: s for index, s in enumerate(storages) if is_temporary(s)}
        self._runs = (ctypes.c_int64 * len(state.runs)).from_buffer(state.runs)
        self._io = (ctypes.c_int64 * 2)()

    def run(self, pc: int, budget: int) -> tuple[int, int]:
        """As `Interpreter.run`, from one of the translation's `entries`."""
        io = self._io
        io[0], io[1] = pc, budget
        with borrowed(tuple(self._temporaries.values())) as addresses:
            for index, address in zip(self._temporaries, addresses, strict=True):
                self._buffers[index] = address
            self.translation.function(self._buffers, self._runs, io)
        return io[0], budget - io[1]


def _translate(code: CompilationUnit, addresses: Sequence[int], cpu: Cpu) -> Manifest:
    steps = {address: code.step(address) for address in addresses}
    region = region_of(steps, cpu)
    return Manifest(
        compiled(region.module, cpu, optimize=region.optimize),
        tuple(compiled(routine, cpu) for routine in region.routines),
        region.entries,
        region.storages,
        max(step.operations for step in steps.values()),
    )
