"""Faults as exceptions, of the types that applications catch."""

from __future__ import annotations

from ipu_emu.core.faults import Fault


class EmulatorError(RuntimeError):
    """A run met a fault. The program counter is left at the faulting bundle."""

    fault: Fault | None = None

    @staticmethod
    def of(fault: Fault) -> EmulatorError:
        error = (XmemRangeError if fault.kind == "xmem-range" else EmulatorError)(fault.message)
        error.fault = fault
        return error


class XmemRangeError(EmulatorError, ValueError):
    """Applications know this fault as a `ValueError` in one revision and not in another."""
