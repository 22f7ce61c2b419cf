"""Fault numbers and arithmetic flags, under the reference's names."""

from ipu_emu.commit import ArithmeticEvent, FaultId

__all__ = ["ArithmeticEvent", "FaultId"]
