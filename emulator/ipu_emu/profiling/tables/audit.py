"""The rules of the audit, and the section that it proposes for a kernel that has none."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ipu_emu.core.source_locations import placed
from ipu_emu.profiling.tables.recorder import RunAccesses
from ipu_emu.profiling.tables.walks import Extreme, Walks
from ipu_lang.diagnostics import Diagnostic, Related, counted
from ipu_lang.project.tensor_tables import TensorTable
from ipu_lang.records import record
from ipu_lang.source import NOWHERE

CODE = "table-audit"


@record
class TableUse:
    """What a run did in one table."""

    table: TensorTable
    accesses: int
    walks: int
    reach: int
    overhead_rows: int


@record
class Audit:
    section: str
    """`tables`, or one like `tables.stage2`."""
    uses: Sequence[TableUse]
    problems: Sequence[Diagnostic]
    proposal: str | None
    """The section as TOML, if the kernel has none and the run finished."""
    finished: bool

    @property
    def passed(self) -> bool:
        return all(problem.severity != "error" for problem in self.problems)

    @property
    def result(self) -> str:
        if not self.passed:
            return "failed"
        return "passed" if self.finished else "is incomplete, as the run did not finish"


def audits(runs: Sequence[RunAccesses]) -> Iterator[tuple[RunAccesses, Audit]]:
    """Audit each run of a case that reaches a tensor through a CR."""
    has_section = any(table.is_declared for run in runs for table in run.walks)
    for number, run in enumerate(runs, start=1):
        if not run.walks:
            continue
        selection = run.job.case.kernel
        section = f"tables.stage{number}" if selection and selection.stage else "tables"
        uses = [_use(table, walks) for table, walks in run.walks.items()]
        problems, proposal = list(_problems(run, section, has_section)), None
        if not has_section:
            problems = [replace(problem, severity="warning") for problem in problems]
            entries = [_entry(table, walks) for table, walks in run.walks.items() if walks.accesses]
            proposal = "\n".join([f"[{section}]", *entries]) if run.finished and entries else None
        yield run, Audit(section, uses, problems, proposal, run.finished)


def _use(table: TensorTable, walks: Walks) -> TableUse:
    overhead = max(walks.highest.value + 1 - table.rows, 0) if walks.highest else 0
    reach = walks.reach.value if walks.reach else 0
    return TableUse(table, walks.accesses, walks.count, reach, overhead)


def _entry(table: TensorTable, walks: Walks) -> str:
    """The entry with which this run would pass."""
    use = _use(table, walks)
    keys = [f"overhead_rows = {use.overhead_rows}"] if use.overhead_rows else []
    if walks.shortest_restart and walks.shortest_restart.value <= use.reach:
        keys.append("whole_run = true")  # no `jump_back` tells these walks apart
    else:
        keys += [f"repetitions = {use.walks}"] if use.walks > 1 else []
        keys += [f"jump_back = {use.reach}"] if use.reach else []
    name = table.name if re.fullmatch(r"[\w-]+", table.name, re.ASCII) else json.dumps(table.name)
    return f"{name} = {{ {', '.join(keys)} }}" if keys else f"{name} = {{}}"


def _problems(run: RunAccesses, section: str, has_section: bool) -> Iterator[Diagnostic]:
    declared_crs = {table.cr for table in run.walks if table.is_declared}
    for table, walks in run.walks.items():
        if table.is_declared:
            for problem in _against_entry(run, table, walks):
                is_excused = table.pending and problem.severity == "error"
                excused = f"{problem.problem} (pending: {table.pending})"
                yield (
                    replace(problem, problem=excused, severity="warning") if is_excused else problem
                )
        elif has_section and walks.lowest and table.cr not in declared_crs:
            text = f"`{table.name}` is accessed, but has no entry in `[{section}]`"
            yield _at_entry(run, table, text, f"add `{_entry(table, walks)}`", walks.lowest)
        else:
            yield from _before_first_row(run, table, walks)
    for cr, site in sorted(run.strays.items()):
        span, related = placed(run.origin(site), run.job.case.span or NOWHERE)
        text = f"this access goes through cr{cr}, which is bound to no tensor"
        remedy = "bind each tensor to a CR of its own in `[abi]`"
        yield Diagnostic(CODE, text, span, remedy, related=related)


def _against_entry(run: RunAccesses, table: TensorTable, walks: Walks) -> Iterator[Diagnostic]:
    use, name = _use(table, walks), f"`{table.name}`"
    if not (walks.highest and walks.reach):
        if run.finished:
            remedy = "remove its entry, unless another case accesses it"
            yield Diagnostic(CODE, f"{name} is never accessed", table.span, remedy, "warning")
        return
    yield from _before_first_row(run, table, walks)
    # Tensors that share a CR share a table, which is as long as the longest.
    limit = max(t.rows + t.overhead_rows for t in run.walks if t.cr == table.cr)
    if walks.highest.value >= limit:
        text = (
            f"row {walks.highest.value} of {name} is accessed, but it has {counted(limit, 'row')}"
        )
        remedy = f"if the program means to, set `overhead_rows = {use.overhead_rows}`"
        yield _at_entry(run, table, text, remedy, walks.highest)
    elif use.overhead_rows < table.overhead_rows and run.finished:
        text = (
            f"{name} has `overhead_rows = {table.overhead_rows}`, "
            f"but the program touches {counted(use.overhead_rows, 'row')} past the tensor"
        )
        yield Diagnostic(CODE, text, table.span, severity="warning")
    if table.whole_run:
        return
    if use.walks > table.repetitions or (use.walks < table.repetitions and run.finished):
        times = counted(use.walks, "time")
        text = f"{name} is walked {times}, but `repetitions` is {table.repetitions}"
        remedy = f"a step back of more than `jump_back`, which is {table.jump_back}, starts a walk"
        yield _at_entry(run, table, text, remedy, walks.shortest_restart)
    if use.reach > table.jump_back:
        text = (
            f"an access to {name} lies {counted(use.reach, 'row')} below the highest of its walk, "
            f"but `jump_back` is {table.jump_back}"
        )
        yield _at_entry(run, table, text, "", walks.reach)


def _before_first_row(run: RunAccesses, table: TensorTable, walks: Walks) -> Iterator[Diagnostic]:
    if walks.lowest and walks.lowest.value < 0:
        text = f"an access lies {counted(-walks.lowest.value, 'row')} before `{table.name}`"
        yield _at_entry(run, table, text, "", walks.lowest)


def _at_entry(
    run: RunAccesses, table: TensorTable, text: str, remedy: str, access: Extreme | None
) -> Diagnostic:
    origin = run.origin(access.site) if access else None
    related = (Related(origin.span, "accessed here"), *origin.related) if origin else ()
    return Diagnostic(CODE, text, table.span, remedy, related=related)
