"""`Stats`, and the monitor that counts the multiplier's lanes for it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from ipu_emu.core.machine import Machine
from ipu_emu.core.monitors import Added
from ipu_emu.engines.lowering import Store
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.revision import COUNTERS
from ipu_lang.isa.semantics import NoteKind, Setup, semantics
from ipu_lang.isa.values import FALSE, INT, LANES, const, depends_only_on, element, select

_LANE_OPS = Storage("hook:lane_ops", INT, 2)
"""All of them, then those that multiply by a constant 1."""


@dataclass(frozen=True)
class Stats:
    cycles: int
    mult_active_cycles: int
    acc_active_cycles: int
    xmem_reads: int
    xmem_writes: int
    mult_lane_ops: int
    """The lanes of all multiplies that pass the mask and are valid in the DS."""
    mult_identity_lane_ops: int
    """Those of them that are multiplied by a constant 1."""
    lane_occupancy: float
    effective_mac_utilization: float


class LaneCounter:
    """A monitor that adds up the lanes that each multiply uses."""

    def __init__(self, machine: Machine) -> None:
        self._counts = machine.state.array(_LANE_OPS)

    @staticmethod
    @lru_cache(maxsize=4096)
    def instrument(setup: Setup, word: int, address: int) -> Added:
        notes = semantics(setup, word).notes
        lanes = next((note.value for note in notes if note.kind is NoteKind.LANES_IN_USE), None)
        if lanes is None:
            return Added()
        is_identity = FALSE
        for note in notes:
            if note.kind is NoteKind.FACTOR and depends_only_on(note.value, "cr"):
                is_identity = note.value.eq(1)
        stores = (
            Store(_LANE_OPS, const(index), element(contents(_LANE_OPS), index) + count)
            for index, count in enumerate((lanes, select(is_identity, lanes, 0)))
        )
        return Added(stores=tuple(stores))

    def review(self) -> None:
        """It has no guards."""

    def reset(self) -> None:
        self._counts[:] = 0

    def stats(self, machine: Machine) -> Stats:
        counters, (used, identity) = machine.counters, self._counts.tolist()
        available = LANES * machine.cycles or 1
        return Stats(
            cycles=machine.cycles,
            **{name: counters[name] for name in COUNTERS},
            mult_lane_ops=used,
            mult_identity_lane_ops=identity,
            lane_occupancy=used / available,
            effective_mac_utilization=(used - identity) / available,
        )
