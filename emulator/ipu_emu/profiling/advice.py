"""Advice on a profile, from what the optimizer makes of its program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ipu_emu.cases import Outcome, run_case
from ipu_emu.profiling.model import Line, Loop, Profile
from ipu_emu.profiling.number_format import percent
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import counted
from ipu_lang.optimizer.api import optimize
from ipu_lang.optimizer.output.report import LoopReport
from ipu_lang.records import record

_LONGEST_RERUN = 20_000_000


@record
class Suggestion:
    line: Line | None
    """None if it is about the whole program."""
    message: str
    saving: int = 0
    """In cycles: measured for the whole program, and estimated for a loop."""


def advise(profile: Profile, outcome: Outcome | None = None) -> list[Suggestion]:
    """List what would make a run shorter. With its outcome, the optimized program is run too."""
    result = optimize(profile.unoptimized or profile.program)
    if result.warnings:
        return [
            Suggestion(Line.of(warning.span) if warning.span.source.text else None, warning.message)
            for warning in result.warnings
        ]
    loops = sorted(_for_loops(profile, result.loops), key=lambda found: -found.saving)
    if profile.unoptimized or result.program is result.source:
        return loops
    return [*_for_program(profile, result.program, outcome), *loops]


def _for_program(
    profile: Profile, optimized: Program, outcome: Outcome | None
) -> Iterator[Suggestion]:
    # A harness may have effects, so it is not run a second time.
    repeatable = outcome and outcome.finished and not outcome.job.case.app
    if outcome and repeatable and outcome.cycles == profile.cycles <= _LONGEST_RERUN:
        job = replace(outcome.job, program=optimized, case=replace(outcome.job.case, check=False))
        rerun = run_case(job, outcome.machine.engine, judged=False)
        saving = profile.cycles - rerun.cycles
        if rerun.finished and saving > 0:
            cycles = counted(rerun.cycles, "cycle")
            message = f"with -O this run takes {cycles}, which saves {_saving(profile, saving)}"
            yield Suggestion(None, message, saving)
    elif not profile.loops and len(optimized.words) < len(profile.bundles):
        sizes = f"{len(profile.bundles):,} bundles into {len(optimized.words):,}"
        yield Suggestion(None, f"-O packs its {sizes}")


def _for_loops(profile: Profile, reports: tuple[LoopReport, ...]) -> Iterator[Suggestion]:
    """Advise on inner loops. The pass of an outer one has no fixed length."""
    ran = {loop.source_latch: loop for loop in profile.loops if loop.passes}
    for report in reports:
        loop = ran.get(report.latch)
        if loop and report.after and report.bound is not None:
            yield from _for_loop(profile, loop, report, report.after)


def _for_loop(profile: Profile, loop: Loop, report: LoopReport, after: int) -> Iterator[Suggestion]:
    now = after if profile.unoptimized else report.before
    message = f"`{loop.name}` takes {counted(now, 'bundle')} a pass"
    saving = loop.cycles - after * loop.passes
    if after < now and saving > 0:
        message += f", and {after} with -O, which saves about {_saving(profile, saving)}"
        limit = f"; {report.verdict}" if report.obstacle else ""
        yield Suggestion(loop.line, message + limit, saving)
    elif report.obstacle:
        yield Suggestion(loop.line, f"{message}; {report.verdict}")


def _saving(profile: Profile, cycles: int) -> str:
    return f"{counted(cycles, 'cycle')} ({percent(profile.share(cycles))})"
