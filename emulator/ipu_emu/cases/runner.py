"""Running a case, and replaying it to find the bundle that stored a wrong value."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING

from ipu_emu.cases.compare import expectation, judge, output_elements
from ipu_emu.cases.job import Job, prepare
from ipu_emu.cases.outcome import Outcome
from ipu_emu.core import driver
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine, RunChecker
from ipu_emu.core.source_locations import origin_of_store, stores_at
from ipu_emu.core.stops import Stop, Stops
from ipu_emu.engines.tiering import EngineError
from ipu_emu.ipu import EmulatorError
from ipu_lang.diagnostics import Diagnostic, DiagnosticError
from ipu_lang.input_files import recording_opens
from ipu_lang.project import Case
from ipu_lang.project.hook import is_unavailable
from ipu_lang.records import record
from ipu_lang.source import NOWHERE

if TYPE_CHECKING:
    from ipu_lang.templates import Origin


def run_case(
    job: Job,
    engine: str = "auto",
    *,
    judged: bool = True,
    drivers: Sequence[Driver] = (),
    on_start: Callable[[Job], None] = lambda _: None,
) -> Outcome:
    """Run a case with `drivers` around each run. A fault is part of the outcome, and not raised.

    Unless a harness runs it, `on_start` gets the job of each run: the case's own, or a stage's.
    """
    outcomes: list[Outcome] = []
    stages: list[Job] = []
    checkers: dict[Machine, RunChecker] = {}

    def drive(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        for region in job.case.expect if judged and not outcomes else ():
            if region.file:  # a bad one should not wait for the end of a long run
                expectation(machine, region)
        if job.case.check:
            from ipu_emu.checking import check_next_run

            outputs = output_elements(machine, job.case)
            checkers[machine] = check_next_run(machine, (stages or [job])[-1].ignores, outputs)
        before = machine.counters
        try:
            stop = run_next(machine, max_cycles)
        except EngineError as error:
            raise DiagnosticError([Diagnostic("engine", str(error), NOWHERE)]) from error
        counters, cycles = machine.counters, machine.cycles
        counters.subtract(before)
        if outcomes:  # a harness may run several programs
            counters.update(outcomes[-1].counters)
            cycles += outcomes[-1].cycles
        fault = machine.fault_of(stop, max_cycles)
        interrupted = stop.reason == "interrupt"
        outcomes.append(Outcome(job, machine, cycles, Counter(counters), fault, interrupted))
        return stop

    drivers = [*drivers, Driver(Layer.OUTCOME, drive)]
    if job.case.app:
        from ipu_emu.cases.harness import run_app

        try:
            with recording_opens():
                run_app(job, engine, drivers)
        except (EmulatorError, KeyboardInterrupt):
            if not outcomes or outcomes[-1].finished:
                raise
    else:
        machine = prepare(job, engine)

        def run(part: Job) -> bool:
            stages.append(part)
            on_start(part)
            driver.chain(drivers)(machine, driver.cycle_budget(machine, part.max_cycles))
            return outcomes[-1].finished

        if job.stages:
            from ipu_emu.cases.stages import run_stages

            run_stages(job, machine, run)
        else:
            run(job)
    for checker in checkers.values():
        checker.settle()
    found = (finding for checker in checkers.values() for finding in checker.findings)
    outcome = replace(outcomes[-1], findings=tuple(found), stages=tuple(stages))
    if judged and outcome.finished:
        job = replace(job, case=_with_computed_goldens(job.case))
        return replace(outcome, job=job, verdicts=judge(outcome.machine, job.case))
    return outcome


def _with_computed_goldens(case: Case) -> Case:
    """Call the hooks that give goldens. One may only now turn out to need what is not here."""
    reasons = {}
    for region in case.expect:
        try:
            if region.compute:
                region.compute()
        except DiagnosticError as error:
            if not is_unavailable(error):
                raise
            reasons[region.name] = error.diagnostics[0].message
    return case.leaving_unjudged(reasons)


@record
class LastWriter:
    bundle: int
    cycle: int
    origin: Origin | None


def last_stores(job: Job, addresses: Iterable[int], engine: str = "auto") -> dict[int, LastWriter]:
    """Run again, and give the last store to each of these bytes that the program stores to."""
    wanted, found = tuple(addresses), dict[int, LastWriter]()

    def drive(machine: Machine, max_cycles: int, _: Runner) -> Stop:
        stops = Stops(watches=tuple(machine.watch("xmem", address, 1) for address in wanted))
        while (stop := machine.run(max_cycles - machine.cycles, stops)).writer is not None:
            store = LastWriter(
                stop.writer, machine.cycles - 1, origin_of_store(machine, stop.writer)
            )
            found.update((watch.bytes.start, store) for watch in stop.watches)
        return stop

    _run_again(job, engine, Driver(Layer.EXECUTE, drive))
    return found


def stored_ranges(job: Job, engine: str = "auto") -> list[range]:
    """Run again, and give the bytes of each store, by address."""
    found = set[range]()

    def drive(machine: Machine, max_cycles: int, _: Runner) -> Stop:
        stores = {at: stores_at(machine, at) for at in range(len(machine.words))}
        stops = Stops(addresses=frozenset(at for at, writes in stores.items() if writes))
        stop = machine.run(max_cycles, stops)
        while stop.reason == "address":
            for write in () if machine.fault() else stores[machine.pc]:
                happens, start = machine.evaluate(write.when, write.start)
                size = write.storage.kind.size
                if happens:
                    found.add(range(start * size, (start + write.count) * size))
            stop = machine.run(max_cycles - machine.cycles, stops, resume=True)
        return stop

    _run_again(job, engine, Driver(Layer.EXECUTE, drive))
    return sorted(found, key=lambda stored: stored.start)


def _run_again(job: Job, engine: str, replay: Driver) -> None:
    unchecked = replace(job, case=replace(job.case, check=False))
    # The user has seen what the harness prints.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run_case(unchecked, engine, judged=False, drivers=[replay])
