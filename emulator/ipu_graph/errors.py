"""The exceptions of graph compilation and execution."""

from __future__ import annotations

from ipu_emu.core.faults import Fault


class CompileError(ValueError):
    """A vertex does not assemble or disagrees with its declaration, or a tile has no room."""


class TileFault(RuntimeError):
    """A kernel faulted on a tile, or ran for too long."""

    def __init__(self, tile: int, step: str, fault: Fault) -> None:
        super().__init__(tile, step, fault)
        self.tile, self.step, self.fault = tile, step, fault
        self.kind, self.pc, self.file, self.line = fault.kind, fault.pc, fault.file, fault.line

    def __str__(self) -> str:
        return f"{self.step} on tile {self.tile}: {self.fault.message}"
