"""Decoding bundles for `load_program`, and running one cycle at a time."""

from __future__ import annotations

import operator
from enum import IntEnum

from ipu_emu.core.stops import NO_STOPS, Stops
from ipu_emu.host.loading import program_from_binary
from ipu_emu.ipu import EmulatorError
from ipu_emu.ipu_state import IpuState
from ipu_lang.isa import revision_from_environment


class BreakResult(IntEnum):
    CONTINUE = 0
    BREAK = 1


def decode_instruction_word(word: int) -> int:
    """A bundle stays a word, since only a whole program tells its revision."""
    return operator.index(word)


def load_binary_instructions(data: bytes) -> list[int]:
    """The bundles of a `.bin` file's contents."""
    return list(program_from_binary(bytes(data), revision_from_environment()).words)


def execute_next_instruction(state: IpuState) -> BreakResult:
    """Run one cycle, unless its bundle breaks. Raises `EmulatorError`."""
    return _one_cycle(state, Stops(breaks=True))


def execute_instruction_skip_break(state: IpuState) -> BreakResult:
    """Run one cycle, even if its bundle breaks. Raises `EmulatorError`."""
    return _one_cycle(state, NO_STOPS)


def _one_cycle(state: IpuState, stops: Stops) -> BreakResult:
    stop = state.machine.run(1, stops)
    if stop.reason == "interrupt":  # one that came too late for the run it was meant for
        stop = state.machine.run(1, stops)
    if stop.fault:
        raise EmulatorError.of(stop.fault)
    return BreakResult.BREAK if stop.reason == "break" else BreakResult.CONTINUE
