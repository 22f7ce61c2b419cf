"""`Report`: all that `ipu profile` says about one program."""

from __future__ import annotations

from collections.abc import Sequence

from ipu_emu.cases import Job, Outcome
from ipu_emu.core.driver import Driver
from ipu_emu.profiling.advice import Suggestion, advise
from ipu_emu.profiling.build import profile_case
from ipu_emu.profiling.model import Profile
from ipu_emu.profiling.precision.recorder import PrecisionRecorder
from ipu_emu.profiling.precision.sites import Precision, precision_of
from ipu_emu.profiling.tables.audit import Audit, audits
from ipu_emu.profiling.tables.recorder import AccessRecorder
from ipu_lang.records import record


@record
class Report:
    profile: Profile
    advice: Sequence[Suggestion]
    precision: Precision | None = None
    """None unless it was asked for, and the program ran in NX8."""
    audits: Sequence[Audit] = ()
    """Of the tables in each of its runs, if it belongs to a library kernel."""

    @property
    def no_advice(self) -> str | None:
        """The reason, if there are neither suggestions nor merges."""
        if self.advice or self.profile.merges:
            return None
        if self.profile.unoptimized:
            return "the program is optimized, and no loop that ran is above its bound"
        return "the optimizer finds nothing that shortens this run"


def report_case(
    job: Job, engine: str = "auto", drivers: Sequence[Driver] = (), *, precision: bool = False
) -> tuple[Outcome, list[Report]]:
    """Run a case, and report on each program in the order of `profile_case`."""
    recorder = PrecisionRecorder(job.case)
    if precision:
        drivers = [*drivers, recorder.driver]
    accesses = AccessRecorder()
    outcome, profiles = profile_case(job, engine, [*drivers, accesses.driver], accesses.start)
    audited = list(audits(accesses.runs))
    reports, inputs = [], recorder.inputs
    for profile in profiles:
        measured = None
        if precision and profile.setup.mode.scaled:
            measured = precision_of(profile, recorder.stores[profile.program.words], inputs)
            inputs = {}
        own = [audit for run, audit in audited if run.job.program.words == profile.program.words]
        reports.append(Report(profile, advise(profile, outcome), measured, own))
    return outcome, reports
