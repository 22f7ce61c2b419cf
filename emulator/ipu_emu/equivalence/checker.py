"""The verdict on two programs: proved, tested or different."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Literal

from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import origin_of
from ipu_emu.core.used_pages import used_pages
from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.equivalence import images
from ipu_emu.equivalence.proof import Proof, prove
from ipu_emu.equivalence.symbolic_execution import Access
from ipu_emu.equivalence.witness import ConcreteRun, Witness, first_difference
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import counted
from ipu_lang.isa.ops import LANES
from ipu_lang.records import record

Verdict = Literal["proved", "tested", "different", "unchecked"]

_CYCLE_MARGIN = 1000
"""The second program is taken to hang once it has run this many times as long as the first."""


@record
class Comparison:
    verdict: Verdict
    """`unchecked` if the first program never halts without a fault."""
    detail: str = ""
    """Why there is no proof; for `different`, the data that shows it."""
    cycles: tuple[int, int] | None = None
    witness: Witness | None = None
    aliasing: str = ""
    """For `different`, the store and the load that the second program reorders, if it does."""
    fault: Fault | None = None
    """For `unchecked`, that of the first program."""

    @property
    def agrees(self) -> bool:
        return self.verdict in ("proved", "tested")


def with_program(machine: Machine, program: Program) -> Machine:
    """Copy a machine, and load another program of its revision."""
    twin = copy.copy(machine)
    twin.load(program)
    return twin


def compare(
    first: Machine,
    second: Machine,
    *,
    keep: Sequence[str] = (),
    within: Sequence[range] | None = None,
    max_cycles: int = 10**9,
) -> Comparison:
    """Compare two machines that are ready to run, and change neither.

    What counts is XMEM, its metadata, the flags, the mask, and the registers in `keep`. With
    `within`, only those ranges of XMEM's bytes are tested. Data on which the first program faults
    proves nothing, and is skipped.
    """
    registers = (first.revision.pipeline.mask, *keep)
    own = _runs(first, second, max_cycles)
    reference, other = own
    if reference.fault and reference.fault.kind == first.revision.cycle_limit.kind:
        return Comparison("unchecked", fault=reference.fault)
    proof = prove(first, second, registers)
    pages = {*used_pages(first.xmem), *reference.written["xmem"], *_accessed_pages(proof)}
    cycles, agreeing = None, []
    for data, (a, b) in _trials(own, first, second, pages, max_cycles):
        if b is None:
            continue
        cycles = cycles or (a.cycles, b.cycles)
        if witness := first_difference(a, b, registers, within):
            return Comparison("different", f"on {data}", cycles, witness, _aliasing(proof, first))
        if proof.holds:
            return Comparison("proved", cycles=cycles)
        agreeing.append(data)
    if not agreeing:
        return Comparison("unchecked", fault=reference.fault)
    seeded = len(agreeing) - (other is not None)
    sources = ["the case's data"] * (other is not None) + [counted(seeded, "seeded image")] * bool(
        seeded
    )
    return Comparison(
        "tested", f"{proof.obstacle}; the same bits on {' and '.join(sources)}", cycles
    )


_Runs = tuple[ConcreteRun, ConcreteRun | None]


def _runs(first: Machine, second: Machine, max_cycles: int) -> _Runs:
    """Run the first machine, and unless that faults, the second."""
    a = ConcreteRun(first, max_cycles)
    limit = min(max_cycles, (a.cycles + first.revision.capacity) * _CYCLE_MARGIN)
    return a, None if a.fault else ConcreteRun(second, limit)


def _trials(
    own: _Runs, first: Machine, second: Machine, pages: set[int], max_cycles: int
) -> Iterator[tuple[str, _Runs]]:
    yield "the case's data", own
    for image in range(images.IMAGES):
        a, b = copy.copy(first), copy.copy(second)
        for machine in (a, b):
            images.fill(machine, image, pages.union(images.LOW_PAGES))
        yield "seeded data", _runs(a, b, max_cycles)


def _accessed_pages(proof: Proof) -> Iterator[int]:
    for run in proof.runs:
        size = run.machine.mode.element.size
        for load in run.loads:
            yield load.start * size // PAGE_SIZE


def _aliasing(proof: Proof, machine: Machine) -> str:
    def place(access: Access) -> str:
        origin = origin_of(machine, access.address, access.slot)
        return f"line {origin.span.line}" if origin else f"bundle {access.address}"

    if found := proof.stale_load():
        store, load = found
        return (
            f"the load at {place(load)} reads row {load.start // LANES}, which the store at "
            f"{place(store)} wrote earlier through another base CR"
        )
    return ""
