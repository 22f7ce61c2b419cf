"""Proving two runs equal for all data, by comparing their final terms."""

from __future__ import annotations

from collections.abc import Sequence

from ipu_emu.core.machine import Machine
from ipu_emu.equivalence.symbolic_execution import Access, SymbolicRun, UndecidedError
from ipu_emu.equivalence.terms import Terms
from ipu_lang.records import record

MAX_CYCLES = 300_000


@record
class Proof:
    obstacle: str = ""
    """Why the runs are not proved equal. Empty if they are."""
    runs: tuple[SymbolicRun, ...] = ()
    """Both, or none if either could not finish."""

    @property
    def holds(self) -> bool:
        return not self.obstacle

    def stale_load(self) -> tuple[Access, Access] | None:
        """Find a store of the first program and a load that sees it there, but not in the second.

        Only those through different base CRs count: they break the optimizer's one assumption.
        """
        if not self.runs:
            return None
        first, second = self.runs
        seen = {(load.start, load.data) for load in second.loads}
        starts = {start for start, _ in seen}
        for index, load in enumerate(first.loads):
            if load.start in starts and (load.start, load.data) not in seen:
                earlier = (store for loads, store in reversed(first.stores) if loads <= index)
                store = next((store for store in earlier if _overlap(store, load)), None)
                if store and _crs_read(first.machine, store).isdisjoint(
                    _crs_read(first.machine, load)
                ):
                    return store, load
                return None
        return None


def prove(first: Machine, second: Machine, registers: Sequence[str]) -> Proof:
    """Compare the memories, the flags and `registers` at the end, and the faults on the way.

    The proof is for the machines' CRs and LRs, and for any data that is the same in both.
    """
    if first.setup != second.setup:
        return Proof("the programs differ in revision, mode or options")
    terms = Terms()
    a, b = runs = SymbolicRun(first, terms), SymbolicRun(second, terms)
    try:
        for run in runs:
            run.run(MAX_CYCLES)
    except UndecidedError as error:
        return Proof(str(error))
    revision = first.revision
    places = [revision.places[name] for name in registers]
    memories = [register for register in revision.registers if register.memory]
    if not all(a.storage(memory).equals(b.storage(memory)) for memory in memories):
        return Proof("the stored terms differ in form", runs)
    if differing := [place.name for place in places if a.contents(place) != b.contents(place)]:
        return Proof(f"the terms in {differing[0]} differ in form", runs)
    if a.flags != b.flags:
        return Proof("the conditions that raise flags differ in form", runs)
    if a.checks != b.checks:
        return Proof("the conditions that cause faults differ in form", runs)
    return Proof("", runs)


def _overlap(a: Access, b: Access) -> bool:
    return a.start < b.start + b.lanes and b.start < a.start + a.lanes


def _crs_read(machine: Machine, access: Access) -> set[str]:
    bundle = machine.bundle(access.address)
    reads = (read for read in (bundle.reads if bundle else ()) if read.slot is access.slot)
    return {read.place.name for read in reads if read.place.register.host_only}
