"""Building a case's program, and setting up its machine."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ipu_emu.cases.data_warnings import data_warnings
from ipu_emu.cases.regions import store_region
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import placed
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, merged
from ipu_lang.isa.encoding import Operation, decode_slot
from ipu_lang.isa.registers import Place
from ipu_lang.loader import is_machine_code, load_program
from ipu_lang.project import Case, check_case, settings_for
from ipu_lang.project.headers.parsing import Header
from ipu_lang.source import NOWHERE, Source, StrPath

MAX_CYCLES = 10**9


@dataclass(frozen=True)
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

    @property
    def data_warnings(self) -> list[Diagnostic]:
        """Those of `warnings` that concern the case's files, and not its program."""
        return [warning for warning in self.warnings if warning.code == "data"]

    @property
    def max_cycles(self) -> int:
        return self.case.max_cycles or MAX_CYCLES


def build(case: Case, isa: str | None = None, include: Sequence[StrPath] = ()) -> Job:
    """Assemble or load a case's program, and check that the two fit."""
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
    if mode := case.mode is None and _vertex_mode(job.program):
        job = replace(job, case=(case := replace(case, mode=mode)))
    if problems := check_case(case, job.program.revision) or merged(_unbound_crs(job)):
        raise DiagnosticError(problems)
    if settings.optimize:
        job = _optimized(job)
    job = replace(job, warnings=(*job.warnings, *data_warnings(case, job.program)))
    if not (case.span or case.kernel or case.app or case.cr or case.load) and unset_crs(job):
        return replace(job, case=replace(case, notes=(*case.notes, _lacks_a_case(job))))
    return job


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
    for index, value in case.cr.items():
        if index not in machine.revision.fixed_crs:
            machine.set_cr(index, value)
    for index, value in case.lr.items():
        machine.set_lr(index, value)


def unset_crs(job: Job) -> list[str]:
    """The CRs that the program names, and that neither the case nor a reset gives a value."""
    revision, words = job.program.revision, set(job.program.words)
    named = (_crs_named(decode_slot(revision, s, word)) for word in words for s in revision.slots)
    given = {*job.case.cr, *revision.fixed_crs, revision.mode_cr}
    at_reset = revision.places["cr"].register.reset
    indices = sorted(set[int]().union(*named) - given)
    return [f"cr{index}" for index in indices if not any(at_reset[4 * index :][:4])]


def _lacks_a_case(job: Job) -> str:
    listing = job.program.listing
    if listing and Header.find(listing.expansion.source, "ipu:vertex"):
        return "only a graph gives a vertex its operands; run the Python file that uses it"
    return (
        f"no case sets up this program, so it reads 0 in {', '.join(unset_crs(job))} and in XMEM; "
        "give it a `[[case]]` in ipu.toml"
    )


def _unbound_crs(job: Job) -> Iterator[Diagnostic]:
    if job.case.allowed_crs is None:
        return
    allowed = job.case.allowed_crs.union(job.case.cr)
    revision, listing = job.program.revision, job.program.listing
    for address, word in enumerate(job.program.words):
        for slot in revision.slots:
            for index in sorted(_crs_named(decode_slot(revision, slot, word)) - allowed):
                span, related = placed(listing.origin_of(address, slot) if listing else None)
                problem = f"cr{index} is used, but the kernel gives it no value"
                yield Diagnostic("config", problem, span, "bind it in `[abi]`", related=related)


def _crs_named(operation: Operation | None) -> set[int]:
    places = (m for m in (operation.meanings if operation else ()) if isinstance(m, Place))
    return {place.start for place in places if place.register.name == "cr"}
