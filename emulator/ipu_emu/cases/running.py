"""Running a case to its end, and again to see which bundle stored what."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ipu_emu import driver
from ipu_emu.cases.data_files import NOWHERE
from ipu_emu.cases.harness import run_app
from ipu_emu.cases.job import Job, prepare
from ipu_emu.cases.judging import expectation, judge
from ipu_emu.cases.outcome import Outcome
from ipu_emu.engines.tiers import EngineError
from ipu_emu.ipu import EmulatorError
from ipu_emu.machine import Machine
from ipu_emu.stops import Stop, Stops
from ipu_lang.diagnostics import Diagnostic, DiagnosticError

if TYPE_CHECKING:
    from ipu_lang.templates import Origin


def run_case(job: Job, engine: str = "auto", *, judged: bool = True) -> Outcome:
    """Run under whichever driver is installed. A fault is part of the outcome, and not raised."""
    outer, outcomes = driver.current() or Machine.run, list[Outcome]()

    def drive(machine: Machine, max_cycles: int) -> Stop:
        for region in job.case.expect if judged and not outcomes else ():
            expectation(machine, region)  # a bad file should not wait for the end of a long run
        before = machine.counters
        try:
            stop = outer(machine, max_cycles)
        except EngineError as error:
            raise DiagnosticError([Diagnostic("engine", str(error), NOWHERE)]) from error
        counters, cycles = machine.counters, machine.cycles
        counters.subtract(before)
        if outcomes:  # a harness may run several programs
            counters.update(outcomes[-1].counters)
            cycles += outcomes[-1].cycles
        fault = machine.limit_fault(max_cycles) if stop.reason == "limit" else stop.fault
        interrupted = stop.reason == "interrupt"
        outcomes.append(Outcome(job, machine, cycles, Counter(counters), fault, interrupted))
        return stop

    if job.case.app:
        try:
            with driver.installed(drive):
                run_app(job, engine)
        except (EmulatorError, KeyboardInterrupt):
            if not outcomes or outcomes[-1].finished:
                raise
    else:
        machine = prepare(job, engine)
        drive(machine, driver.cycle_budget(machine, job.max_cycles))
    outcome = outcomes[-1]
    if judged and outcome.finished:
        return replace(outcome, verdicts=judge(outcome.machine, job.case))
    return outcome


@dataclass(frozen=True)
class Store:
    bundle: int
    cycle: int
    origin: Origin | None


def last_stores(job: Job, addresses: Iterable[int], engine: str = "auto") -> dict[int, Store]:
    """Run again, and give the last store to each of these bytes that the program stores to."""
    wanted, found = tuple(addresses), dict[int, Store]()

    def drive(machine: Machine, max_cycles: int) -> Stop:
        stops = Stops(watches=tuple(machine.watch("xmem", address, 1) for address in wanted))
        while (stop := machine.run(max_cycles - machine.cycles, stops)).writer is not None:
            store = Store(stop.writer, machine.cycles - 1, _origin_of_store(machine, stop.writer))
            found.update((watch.bytes.start, store) for watch in stop.watches)
        return stop

    # The user has seen what the harness prints.
    with driver.installed(drive), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run_case(job, engine, judged=False)
    return found


def _origin_of_store(machine: Machine, address: int) -> Origin | None:
    bundle, listing = machine.bundle(address), machine.program and machine.program.listing
    if not (bundle and listing):
        return None
    return listing.origin_of(
        address, [w.slot for w in bundle.writes if w.storage.name == "xmem"][-1]
    )
