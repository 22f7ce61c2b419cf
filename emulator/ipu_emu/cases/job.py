"""Building a case's program, and setting up its machine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ipu_emu.cases.bindings import misused_crs, unset_crs
from ipu_emu.cases.data_warnings import data_warnings
from ipu_emu.cases.regions import store_region
from ipu_emu.cases.start import start
from ipu_emu.core.machine import Machine
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, merged
from ipu_lang.isa import LIBRARY_DEFAULT, REVISIONS
from ipu_lang.loader import is_machine_code, load_program
from ipu_lang.project import Case, check_case, settings_for
from ipu_lang.project.formulas import evaluated
from ipu_lang.project.headers.parsing import Header
from ipu_lang.project.toml_file import KERNEL_FILE
from ipu_lang.records import record
from ipu_lang.source import NOWHERE, Source, StrPath

if TYPE_CHECKING:
    from ipu_emu.cases.hooks.calling import Function
    from ipu_emu.cases.hooks.plan import CasePlan

MAX_CYCLES = 10**9


@record
class Stages:
    """The hook that runs the programs of a library kernel, and what it needs."""

    hook: Function
    plan: CasePlan
    include: Sequence[StrPath]


@record
class Job:
    """A case with its program."""

    case: Case
    program: Program
    isa_reason: str = "detected"
    """Or what named the revision, worded to follow "from"."""
    warnings: tuple[Diagnostic, ...] = ()
    ignores: Callable[[Diagnostic], bool] = lambda _: False
    """Whether the author has switched off a finding of the run-time checks."""
    unoptimized: Program | None = None
    """The program as it was written, if `program` comes from the optimizer."""
    stages: Stages | None = None
    """If set, `program` is empty, and each stage is built when the hook comes to run it."""

    @property
    def data_warnings(self) -> list[Diagnostic]:
        """Those of `warnings` that concern the case's files, and not its program."""
        return [warning for warning in self.warnings if warning.code == "data"]

    @property
    def max_cycles(self) -> int:
        return self.case.max_cycles or MAX_CYCLES


def build(case: Case, isa: str | None = None, include: Sequence[StrPath] = ()) -> Job:
    """Assemble or load a case's program, and call the hooks that its set-up needs."""
    if case.kernel and case.kernel.kernel.has_stages:
        job = Job(case, Program(REVISIONS[LIBRARY_DEFAULT], ()), KERNEL_FILE)
    else:
        job = _assembled(case, isa, include)
    if case.kernel and case.hooks:
        job = _with_kernel_hooks(job, include)
    job = _checked(job)
    case = job.case
    if any(region.function for region in (*case.load, *case.expect)):
        from ipu_emu.cases.hooks.calling import HookLoader
        from ipu_emu.cases.hooks.functions import with_functions

        case = with_functions(case, job.program.revision, HookLoader(case.folder or Path.cwd()))
    job = replace(job, case=case, warnings=(*job.warnings, *data_warnings(case, job.program)))
    is_bare = not (case.span or case.kernel or case.app or case.cr or case.load)
    if is_bare and unset_crs(case, job.program):
        return replace(job, case=replace(case, notes=(*case.notes, _lacks_a_case(job))))
    return job


def build_program(case: Case, isa: str | None, include: Sequence[StrPath]) -> Job:
    """Assemble or load a case's program, and check that the two fit. No hook is called."""
    return _checked(_assembled(case, isa, include))


def _assembled(case: Case, isa: str | None, include: Sequence[StrPath]) -> Job:
    assert case.program
    if is_machine_code(case.program):
        program = load_program(case.program, isa=isa, case=case)
        settings = settings_for(Source("", case.program), isa=isa, case=case)
        reason = settings.isa_reason or "detected"
        job = Job(case, program, reason, ignores=lambda d: d.code in settings.ignore)
    else:
        from ipu_lang.analysis import analyse  # a binary needs neither Lark nor Jinja

        analysis = analyse(Source.read(case.program), isa=isa, include=include, case=case)
        settings = analysis.settings
        job = Job(case, analysis.program(), analysis.revision_reason, analysis.diagnostics)
        if case.check:
            from ipu_lang.lints.ignores import Ignores

            job = replace(job, ignores=Ignores(analysis).covers)
    mode = case.mode or _vertex_mode(job.program)
    return replace(job, case=replace(case, mode=mode, optimize=settings.optimize or case.optimize))


def _with_kernel_hooks(job: Job, include: Sequence[StrPath]) -> Job:
    from ipu_emu.cases.hooks.library_kernel import with_kernel_hooks

    hooked = with_kernel_hooks(job.case)
    stages = Stages(hooked.stages, hooked.plan, include) if hooked.stages and hooked.plan else None
    return replace(job, case=hooked.case, stages=stages)


def _checked(job: Job) -> Job:
    """Evaluate the case's formulas, and optimize the program once it is known to fit."""
    revision = job.program.revision
    if problems := check_case(job.case, revision) or merged(misused_crs(job.case, job.program)):
        raise DiagnosticError(problems)
    job = replace(job, case=evaluated(job.case, revision)[0])
    return _optimized(job) if job.case.optimize and job.program.words else job


def _vertex_mode(program: Program) -> str | None:
    """Find the mode in which a graph would run a vertex: that of its first operand."""
    expansion = program.listing and program.listing.expansion
    is_vertex = expansion and Header.find(expansion.source, "ipu:vertex")
    is_float = expansion and is_vertex and expansion.variables.get("dtype") == "float32"
    return "fp32" if is_float and "fp32" in program.revision.modes else None


def _optimized(job: Job) -> Job:
    from ipu_lang.optimizer.api import optimize

    result = optimize(job.program)
    warnings = (*job.warnings, *result.warnings)
    return replace(job, program=result.program, warnings=warnings, unoptimized=job.program)


def prepare(job: Job, engine: str = "auto") -> Machine:
    """A new machine with the program and all that the case sets. A harness is not run."""
    machine = Machine(job.program.revision, engine=engine)
    machine.load(job.program)
    set_up(machine, job.case)
    return machine


def set_up(machine: Machine, case: Case) -> None:
    if case.mode:
        machine.set_mode(case.mode)
    machine.set_options(**case.options)
    for region in case.load:
        store_region(machine, region)
    for row, value in case.xmem_meta.items():
        rows = machine.view("xmem_meta").cast("H")
        if row >= len(rows):
            place = case.places.get(("xmem_meta", row))
            problem = f"row {row} has no metadata: the last row with metadata is {len(rows) - 1}"
            raise DiagnosticError([Diagnostic("config", problem, place.key if place else NOWHERE)])
        rows[row] = value
    if not (case.kernel and case.kernel.kernel.has_stages):
        start(machine, case)


def _lacks_a_case(job: Job) -> str:
    listing = job.program.listing
    if listing and Header.find(listing.expansion.source, "ipu:vertex"):
        return "only a graph gives a vertex its operands; run the Python file that uses it"
    unset = ", ".join(unset_crs(job.case, job.program))
    return (
        f"no case sets up this program, so it reads 0 in {unset} and in XMEM; "
        "give it a `[[case]]` in ipu.toml"
    )
